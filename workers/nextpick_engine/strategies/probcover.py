"""ProbCover: the item whose ball of radius δ holds most items that no labelled item's ball holds."""

from collections.abc import Callable

import torch
from torch import Tensor

from nextpick_engine.catalog.coverage import ProbCoverParams
from nextpick_engine.context import Context
from nextpick_engine.numerics.distances import nearest_squared
from nextpick_engine.numerics.kmeans import kmeans
from nextpick_engine.numerics.space import Space
from nextpick_engine.picking.herding import COPY, gaps_to, in_stages, kernel_matrix, pick_greedily
from nextpick_engine.pool import Rows

CLUSTERS_WITHOUT_CLASSES = 10
RADIUS_ROWS = 4096


def select(context: Context, params: ProbCoverParams) -> None:
    space, batch = context.space(), context.batch
    radius = (
        _derive_radius(context, space, params.purity)
        if params.radius is None
        else params.radius / space.scale
    )
    context.diagnostics["radius"] = params.radius or radius * space.scale

    def run_stage(rows: Rows, count: int) -> None:
        targets = space.take(context.sample(rows, params.targets, "items to cover"))
        rows = context.sample(rows, params.candidates)
        points, weights = space.take(rows), targets.new_ones(len(targets))
        wanted = len(batch.picks) + count
        bound = min(radius * radius, 1e30)
        while True:
            gaps = gaps_to(context.covered, space, targets)
            last = bound < COPY
            balls = kernel_matrix(context, points, targets, _within(max(bound, COPY)))
            covered = _within(max(bound, COPY))(gaps)
            left = wanted - len(batch.picks)
            pick_greedily(context, rows, balls, covered, weights, left, stop_when_covered=not last)
            if last or len(batch.picks) == wanted or not batch.allows(rows).any():
                return
            context.warn("The balls came to hold every item, so probcover went on with a smaller radius.")
            bound = min(bound, float(gaps_to(context.covered, space, targets).max())) / 4

    in_stages(context, run_stage)


def pure_radius(context: Context, points: Tensor, classes: Tensor, purity: float) -> float:
    """The largest radius at which that share of the balls around the points holds one class."""
    to_other_class = torch.cat(
        [
            nearest_squared(points[classes == c], points[classes != c], context.monitor)
            for c in classes.unique()
        ]
    )
    impure = min(int((1 - purity) * len(points)), len(points) - 1)
    squared = to_other_class.kthvalue(impure + 1).values
    return float(squared.sqrt()) if squared.isfinite() else 1.0


def _derive_radius(context: Context, space: Space, purity: float) -> float:
    points = space.take(context.sample(context.candidates, RADIUS_ROWS, None))
    count = context.pool.class_count
    if count < 2:
        # More clusters than labels would give balls so small that one dense blob could take every pick.
        labels = len(context.covered) + context.batch.expected(context.candidates)
        count = min(max(labels, 2), CLUSTERS_WITHOUT_CLASSES)
    _, classes = kmeans(points, count, context.rng, context.monitor)
    return pure_radius(context, points, classes, purity)


def _within(squared_radius: float) -> Callable[[Tensor], Tensor]:
    return lambda squared: squared.lt_(squared_radius)
