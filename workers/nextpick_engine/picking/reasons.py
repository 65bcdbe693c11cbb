"""Reasons for the picks of a coverage strategy, from what is measured of each pick."""

import numpy as np
from torch import Tensor

from nextpick_engine.context import Context
from nextpick_engine.numerics.space import Space, subsample
from nextpick_engine.picking.herding import gaps_to

COMPARED_WITH = 256
NEAR_COPY = 0.01
"""A squared distance in a `Space`: a tenth of the pool's spread is never called far."""
REASONS = {
    (True, True): "The model is less sure of it than of most items, and it is farther from labelled ones.",
    (True, False): "The model is less sure of it than of most items.",
    (False, True): "It is farther from the labelled items than most items are.",
}


def explain_picks(context: Context, space: Space, first: int, *, by_uncertainty: bool) -> None:
    """From the pick `first` on, say which are more uncertain, or farther from a label, than the median."""
    picks = context.batch.picks[first:]
    if not picks:
        return
    rows = np.concatenate([context.batch.rows[first:], subsample(context.pool.candidates, COMPARED_WITH)])

    def above_median(values: Tensor, least: float) -> list[bool]:
        return (values[: len(picks)] > values[len(picks) :].median().clamp_min(least)).tolist()

    # Without labels every gap is infinite, and none is above the median.
    far = above_median(gaps_to(context.pool.labelled, space, space.take(rows)), NEAR_COPY)
    unsure = above_median(context.uncertainty(rows), 0) if by_uncertainty else [False] * len(picks)
    for pick, facts in zip(picks, zip(unsure, far, strict=True), strict=True):
        pick.explanation["reason"] = REASONS.get(facts, pick.explanation["reason"])
