"""Kernel ridge regression, with the width and ridge that do best when each label is left out in turn.

With G = (K + λI)⁻¹, leaving label i out predicts yᵢ − (Gy)ᵢ / Gᵢᵢ (Rifkin and Lippert 2007).
"""

import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import map_blocks
from nextpick_engine.numerics.distances import squared_distances
from nextpick_engine.numerics.products import products

WIDTHS = (1.0, 2.5, 6.0)
"""Squared, for points of mean squared length 1."""
RIDGES = (0.01, 0.04, 0.15, 0.6)
TUNED_ON = 600


def kernel_ridge(
    points: Tensor,
    labelled: Tensor,
    targets: Tensor,
    monitor: Monitor,
    *,
    fixed: tuple[float, float] | None = None,
) -> tuple[Tensor, Tensor]:
    """The prediction for every point, and for each of `labelled` the one made without its own label.

    `fixed` is a width and a ridge to use without tuning.
    """
    anchors = points[labelled]
    squared = squared_distances(anchors, anchors).fill_diagonal_(0)
    width, ridge = fixed or _tuned(squared[:TUNED_ON, :TUNED_ON], targets[:TUNED_ON], monitor)
    gram = _kernel(squared, width)
    gram.diagonal().add_(ridge)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    weights = inverse @ targets
    columns = weights.T.contiguous()
    fitted = map_blocks(
        lambda block: products(_kernel(squared_distances(points[block], anchors), width), columns),
        len(points),
        256,
        monitor,
    )
    return fitted, targets - weights / inverse.diagonal()[:, None]


def _kernel(squared: Tensor, width: float) -> Tensor:
    """The rational quadratic, 1 / (1 + d²/width): a mixture of Gaussians of all widths."""
    return (squared / width).add_(1).reciprocal_()


def _tuned(squared: Tensor, targets: Tensor, monitor: Monitor) -> tuple[float, float]:
    fits, centred = {}, (targets - targets.mean()).flatten().double()
    for width in WIDTHS:
        monitor.tick()
        values, vectors = torch.linalg.eigh(_kernel(squared, width).double())
        along, squares = vectors.T @ targets.double(), vectors.square()
        for ridge in RIDGES:
            shrunk = 1 / (values + ridge)
            residuals = vectors @ (shrunk[:, None] * along) / (squares @ shrunk)[:, None]
            # Stacking sets the scale. Squared error would favour whatever shrinks a few labels towards 0.
            predicted = (targets - residuals - targets.mean()).flatten()
            fits[width, ridge] = float(predicted @ centred / predicted.norm().clamp_min(1e-12))
    return max(fits, key=fits.__getitem__)
