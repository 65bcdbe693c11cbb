"""A number for each item. Every measure of uncertainty is the prediction's standard deviation."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from nextpick_engine.errors import MissingInput
from nextpick_engine.numerics.storage import array_reader
from nextpick_engine.tasks.base import Predictions, training_set

if TYPE_CHECKING:
    from nextpick_engine.context import Context

NO_SPREAD = "There is no spread"


def predict(context: "Context") -> Predictions:
    if context.pool.spread is not None:
        read = array_reader(context.pool.spread, context.device)
        return Predictions("caller", lambda rows, _: read(rows).nan_to_num_(0))
    with context.monitor.phase("train"):
        points, labels = training_set(context, NO_SPREAD)
        if labels.min() == labels.max():
            raise MissingInput(f"{NO_SPREAD}, and the built-in head needs two labels that differ")
        spread = fit_head(points, labels)
    space = context.space()
    return Predictions("head", lambda rows, _: space.map(spread, rows))


def fit_head(points: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
    """Bayesian ridge regression, its penalty λ chosen by the evidence.

    Gives the posterior deviation of the fitted value, σ·√(1/n + xᵀ(XᵀX + λI)⁻¹x), x being taken from the
    labelled points' mean. The noise is left out, since no further label would lessen it.
    """
    count = len(points)
    centre = points.mean(0)
    targets = labels.double() - labels.double().mean()
    left, singular, axes = torch.linalg.svd((points - centre).double(), full_matrices=False)
    penalties = torch.logspace(-3, 3, 25, dtype=torch.float64, device=points.device)[:, None]
    explained = singular.square() / (singular.square() + penalties)
    noise = (targets.square().sum() - explained @ (left.T @ targets).square()).clamp_min(1e-300) / (count - 1)
    best = ((count - 1) * noise.log() - (1 - explained).log().sum(1)).argmin()
    penalty, deviation = float(penalties[best]), float(noise[best].sqrt())
    shrunk = axes.T * explained[best].sqrt()

    def spread(block: Tensor) -> Tensor:
        offsets = (block - centre).double()
        unexplained = (offsets.square().sum(1) - (offsets @ shrunk).square().sum(1)).clamp_min(0)
        return torch.sqrt(1 / count + unexplained / penalty).mul_(deviation).clamp_max_(3e38).float()

    return spread
