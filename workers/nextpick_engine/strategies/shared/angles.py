"""The items as a linear classifier tells them apart: by direction, with the widest axes toned down.

A principal axis of variance v is scaled by (v + c)^(−1/4), so that a few wide ones do not decide every
distance. Full whitening, with the power −1/2, would raise noise as high as signal.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from nextpick_engine.context import Context
from nextpick_engine.models.softmax import BIAS_INPUT
from nextpick_engine.numerics.pca import principal_axes
from nextpick_engine.numerics.space import SUBSAMPLE_ROWS, Space, standardise_, unit_length

AXES = 48
WIDE = 0.3
"""An axis is narrowed once its variance passes this share of the typical one, Σ variance² / Σ variance."""
LONGEST = 3.0


def angular_space(context: Context) -> tuple[Space, Callable[[Tensor], Tensor]]:
    """The space, and what takes points of `context.space()` there. Only classification has one of its own."""
    space = context.space()
    if context.pool.label_kind != "class":
        return space, lambda points: points
    rows = context.sample(context.pool.candidates, SUBSAMPLE_ROWS, None)
    points = space.take(rows)
    # Otherwise one wild outlier would be the widest axis.
    points = points / (torch.linalg.vector_norm(points, dim=1, keepdim=True) / LONGEST).clamp_min(1)
    axes = principal_axes(points, min(AXES, *points.shape), context.rng)
    variances = (points @ axes).square().mean(0)
    typical = variances.square().sum() / points.square().sum(1).mean().clamp_min(1e-20)
    # Half way to whitening: all the way would raise noise to the level of the signal.
    stretch: Tensor = (variances + WIDE * typical + 1e-20) ** -0.25
    removed = (1 - stretch / stretch.max())[:, None] * axes.T

    def narrowed(block: Tensor) -> Tensor:
        return block - block @ axes @ removed

    length = narrowed(points).square().sum(1).mean().sqrt().clamp_min(1e-10)

    def direction(block: Tensor) -> Tensor:
        # The constant keeps items on one ray apart, which matters in few dimensions.
        return unit_length(torch.nn.functional.pad(narrowed(block) / length, (0, 1), value=BIAS_INPUT))

    angular = Space(lambda some: space.map(direction, some), rows, context.monitor)
    return angular, lambda block: standardise_(direction(block), angular.centre, angular.scale)
