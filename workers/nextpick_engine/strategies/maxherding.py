"""MaxHerding and UHerding: greedy kernel coverage of the pool, on vectors of unit length."""

from functools import partial

import torch

from nextpick_engine.catalog.coverage import CoverageParams, MaxHerdingParams
from nextpick_engine.context import Context
from nextpick_engine.numerics.distances import k_nearest_squared
from nextpick_engine.numerics.space import Space, unit_length
from nextpick_engine.picking.herding import COPY, gaps_to, gaussian, in_stages, kernel_matrix, pick_greedily
from nextpick_engine.picking.reasons import explain_picks
from nextpick_engine.pool import Rows

WIDTH_LABELS = 4096
NEAR_COPY = 0.1
"""UHerding's σ is at least this share of the median distance between neighbouring labelled items."""


def maxherding(context: Context, params: MaxHerdingParams) -> None:
    space = context.space().transformed(unit_length)
    _herd(context, params, space, params.bandwidth / space.scale, weighted=False)


def uherding(context: Context, params: CoverageParams) -> None:
    space = context.space().transformed(unit_length)
    weighted = context.has_predictions(otherwise="uherding gave every item the same uncertainty")
    _herd(context, params, space, _smallest_gap(context, space), weighted=weighted)


def _herd(context: Context, params: CoverageParams, space: Space, width: float, *, weighted: bool) -> None:
    kernel = partial(gaussian, squared_width=width * width)

    def run_stage(rows: Rows, count: int) -> None:
        targets = context.sample(rows, params.targets, "items to cover")
        weights = context.uncertainty(targets) if weighted else torch.ones(len(targets), device=space.device)
        candidates = context.sample(rows, params.candidates)
        points = space.take(targets)
        similarity = kernel_matrix(context, space.take(candidates), points, kernel)
        coverage = kernel(gaps_to(context.covered, space, points))
        first = len(context.batch.picks)
        pick_greedily(context, candidates, similarity, coverage, weights, count)
        explain_picks(context, space, first, by_uncertainty=weighted)

    context.diagnostics["bandwidth"] = width * space.scale
    in_stages(context, run_stage)


def _smallest_gap(context: Context, space: Space) -> float:
    """The smallest distance between two labelled items that are not copies, or else a σ of 1."""
    points = space.take(context.sample(context.pool.labelled, WIDTH_LABELS, None))
    squared = k_nearest_squared(points, points, 2, context.monitor)[:, 1]
    gaps = squared[(squared > COPY) & squared.isfinite()].sqrt()
    if not len(gaps):
        return 1 / space.scale
    return max(float(gaps.min()), NEAR_COPY * float(gaps.median()))
