"""Each of a pool's random samples in one form: every item's chance of being drawn, and whether it was."""

from dataclasses import dataclass, replace

import numpy as np

from nextpick_engine.evaluation.certificate import Test
from nextpick_engine.evaluation.holdout import holdout_sample
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.pool import Mask, Numbers, Rows


@dataclass(frozen=True)
class Draws:
    """By row. A chance of 1 marks a stratum that is known whole, and 0 one that has no sample."""

    chances: Numbers
    drawn: Mask
    units: Rows
    """Rows that share one are drawn together."""

    @property
    def is_random(self) -> Mask:
        return (self.chances > 0) & (self.chances < 1)


def from_queue(pool: PoolState, control: Mask) -> list[Draws]:
    """The holdout, and the control, which has drawn those rows."""
    if not pool.embedded.any():
        pool = replace(pool, embedded=pool.population)
    holdout = holdout_sample(pool)
    samples = [Draws(holdout.chances, holdout.drawn, pool.copies)]
    if control.any() and (outside := pool.population & ~holdout.line).any():
        own = holdout_sample(replace(pool, population=outside, held_out=control, holdout_share=0), "control")
        # The holdout's line is as random as the control, which therefore stands for the line's items too.
        neighbours = np.maximum.accumulate(np.where(outside, np.arange(len(outside)), outside.argmax()))
        chances = own.chances[neighbours] * outside.sum() / pool.population.sum()
        samples.append(Draws(chances, own.drawn, pool.copies))
    return samples


def from_audit(pool: PoolState, test: Test, rows: Rows) -> Draws:
    """`rows` are by rank, and -1 for an item that is gone. The draws end at the first that is still open.

    Their chances are those of priority sampling (Duffield, Lund and Thorup 2007).
    """
    size, kept = len(pool.answers), rows >= 0
    end = test.times[kept & pool.wanted[rows]].min(initial=np.inf)
    chances, drawn = np.zeros(size), np.zeros(size, bool)
    chances[rows[kept]], drawn[rows[kept]] = -np.expm1(-test.rates[kept] * end), test.times[kept] < end
    return Draws(chances, drawn, np.arange(size))
