"""The holdout as a weighted sample of the pool's distinct items.

The holdout's line is all items whose random key is below its share, in the order of their keys, so any start
of it is a uniform sample. Items in the line that were labelled before there was a holdout stay in it, since
without them it would lack the hard ones. An upload that the draws have not caught up with is a stratum of
its own, and each stratum weighs as much as its share of the pool.
"""

from dataclasses import dataclass

import numpy as np

from nextpick_engine.evaluation.copies import one_copy_of, with_copies
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.evaluation.sampling import random_keys
from nextpick_engine.pool import Mask, Numbers, Rows

FEWEST_ITEMS = 20
"""A smaller sample gives no figure."""
FEWEST_IN_STRATUM, MOST_IN_STRATUM = 5, 20_000
MOST_GAPS = 0.15
"""The share of a sample that may still wait for its labels."""


@dataclass(frozen=True)
class Sample:
    rows: Rows
    weights: Numbers
    """The share of the pool that each row stands for."""
    line: Mask
    """By row of the pool: in the holdout's line, or a copy of an item that is."""
    waiting: int
    """Items that the sample has passed, and that still await their labels."""
    missed: int
    """Items that the sample has passed, and that someone skipped."""
    can_grow: bool
    chances: Numbers
    """By row of the pool: of being drawn. It is 0 in a stratum that has no sample."""
    drawn: Mask
    """By row of the pool: in the sample, with or without a label, or a copy of an item that is."""

    @property
    def unseen(self) -> float:
        """The share of the pool that no row stands for."""
        return max(0.0, round(1 - float(self.weights.sum()), 9))


def holdout_sample(pool: PoolState, arm: str = "holdout") -> Sample:
    size, copies = len(pool.copies), pool.copies
    distinct = one_copy_of(pool.population & pool.embedded, copies) >= 0
    answered = one_copy_of(pool.complete & pool.embedded, copies)
    is_open = with_copies(pool.wanted, copies) & (answered < 0)
    keys, drawn = random_keys(pool.seed, arm, size), pool.held_out & (answered >= 0)
    # The share may have been lowered since the draws.
    in_line = (keys < pool.holdout_share) | (keys <= keys[drawn].max(initial=-1))
    line = np.flatnonzero(distinct & in_line)
    starts = _strata(line, pool.uploads, keys, is_open, drawn)
    rows, weights, waiting, missed = [line[:0]], [np.zeros(0)], 0, 0
    reach, chances, sampled = keys[drawn].max(initial=0), np.zeros(size), np.zeros(size, bool)
    for start, end in zip(starts, [*starts[1:], size], strict=True):
        own = line[np.searchsorted(line, start) : np.searchsorted(line, end)]
        own = own[np.argsort(keys[own])][:MOST_IN_STRATUM]
        waiting += int((is_open[own] & (keys[own] <= reach)).sum())
        own = own[: _best_length(answered[own] >= 0, is_open[own])]
        known = answered[own][answered[own] >= 0]
        missed += len(own) - len(known) - int(is_open[own].sum())
        if len(known) >= FEWEST_IN_STRATUM:
            chances[start:end], sampled[own] = len(own) / distinct[start:end].sum(), True
            rows.append(known)
            weights.append(np.full(len(known), distinct[start:end].sum() / distinct.sum() / len(own)))
    can_grow = bool((is_open & pool.held_out)[line].any())
    return Sample(
        rows=np.concatenate(rows),
        weights=np.concatenate(weights),
        line=in_line[copies],
        waiting=waiting,
        missed=missed,
        can_grow=can_grow,
        chances=(chances * distinct)[copies],
        drawn=sampled[copies],
    )


def _strata(line: Rows, uploads: Rows, keys: Numbers, is_open: Mask, drawn: Mask) -> list[int]:
    """The first row of each. A new one begins at an upload with open items that earlier draws have passed."""
    starts, reach = [0], 0.0
    for start, own in zip(
        [0, *uploads.tolist()], np.split(line, np.searchsorted(line, uploads)), strict=True
    ):
        first_open = keys[own][is_open[own]].min(initial=1)
        if first_open < reach:
            starts, reach = [*starts, start], 0.0
        reach = keys[own][drawn[own] | (keys[own] < first_open)].max(initial=reach)
    return starts


def _best_length(answered: Mask, is_open: Mask) -> int:
    """Of the start of a line that gives the narrowest interval, where each gap may be right or wrong."""
    gaps = np.cumsum(is_open) / np.arange(1, len(is_open) + 1)
    ends = np.flatnonzero(~is_open & (gaps <= MOST_GAPS))
    widths = gaps[ends] + np.cumsum(answered)[ends].clip(1) ** -0.5
    return int(ends[widths == widths.min(initial=np.inf)].max(initial=-1)) + 1
