"""Kernel ridge regression, with the width and ridge that do best when each label is left out in turn."""

from functools import cache

import torch
from torch import Tensor

from nextpick_engine.models.cross_validation import Targets
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import block_rows, map_blocks
from nextpick_engine.numerics.distances import squared_distances
from nextpick_engine.numerics.products import products

WIDTHS = (1.0, 2.5, 6.0)
"""Squared, for points of mean squared length 1."""
RIDGES = (0.01, 0.04, 0.15, 0.6)
TUNED_ON = 600


def kernel_ridge(
    points: Tensor,
    labelled: Tensor,
    targets: Targets,
    monitor: Monitor,
    *,
    fixed: tuple[float, float] | None = None,
) -> tuple[Tensor, Tensor]:
    """The prediction for every point, and for each of `labelled` the one made without its group.

    `fixed` is a width and a ridge to use without tuning.
    """
    anchors = points[labelled]
    squared = squared_distances(anchors, anchors).fill_diagonal_(0)
    width, ridge = fixed or _tune(squared[:TUNED_ON, :TUNED_ON], targets.first(TUNED_ON), monitor)
    coefficients, held_out = _solve(squared, targets, width, ridge)
    columns = coefficients.T.contiguous()
    fitted = map_blocks(
        lambda block: products(_kernel(squared_distances(points[block], anchors), width), columns),
        len(points),
        block_rows(points.device, len(anchors)),
        monitor,
    )
    return fitted, held_out


def _kernel(squared: Tensor, width: float) -> Tensor:
    """The rational quadratic, 1 / (1 + d²/width): a mixture of Gaussians of all widths."""
    return (squared / width).add_(1).reciprocal_()


def _solve(squared: Tensor, targets: Targets, width: float, ridge: float) -> tuple[Tensor, Tensor]:
    """The coefficients, and each label's prediction without its group."""
    gram = _kernel(squared, width)
    # So that a label with no other nearby moves the prediction in proportion to its weight.
    gram.diagonal().add_((ridge + (1 - targets.weights)) / targets.weights)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    coefficients = inverse @ targets.values
    residuals = targets.left_out_residuals(coefficients, inverse.diagonal(), lambda at: inverse[at][:, at])
    return coefficients, targets.values - residuals


def _tune(squared: Tensor, targets: Targets, monitor: Monitor) -> tuple[float, float]:
    """Hill climbing on the grid of widths and ridges, from its middle."""
    mean, root = targets.values.mean(), targets.weights.sqrt()[:, None]
    centred = (root * (targets.values - mean)).flatten()

    @cache
    def score(cell: tuple[int, int]) -> float:
        monitor.tick()
        predicted = (root * (_solve(squared, targets, WIDTHS[cell[0]], RIDGES[cell[1]])[1] - mean)).flatten()
        # Stacking sets the scale. Squared error would favour whatever shrinks a few labels towards 0.
        return float(predicted @ centred / predicted.norm().clamp_min(1e-12))

    row, column = 1, 1
    while True:
        cells = [(row, column), (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]
        best = max((c for c in cells if 0 <= c[0] < len(WIDTHS) and 0 <= c[1] < len(RIDGES)), key=score)
        if best == (row, column):
            return WIDTHS[row], RIDGES[column]
        row, column = best
