"""The test behind a certificate: a sequential test by betting, on items drawn at unequal rates.

An audit fixes a model's answers, from the surest to the least sure. Answer i is drawn, for a person to
label, at an independent exponential time of rate rᵢ ≥ 1. For a bet λ in (0, 1), the evidence at the time s is

    E = exp(λ(K + 1)s) · ∏ min(1, (1 − λ / rᵢ) · exp(λtᵢ)),

over the wrong answers among the first `cut` that have been drawn so far, each at its time tᵢ.

The chance is at most `risk` that, at any time and for any cut, E ≥ 1 / risk while more than K of the
first `cut` answers are wrong and not yet drawn. The same holds for a mean of such E. docs/goals.md has
the proof.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpick_engine.pool import Mask, Numbers, Rows

FIRST_SHARES = (0.8, 0.12)
_POWERS, _WEIGHTS = np.array([2, 1, 0.5]), np.array([0.15, 0.7, 0.15])


def risk_of(number: int, confidence: float) -> float:
    """What a pool's audit with this number, from 1, may risk. All of them add up to 1 − confidence."""
    later = number - len(FIRST_SHARES)
    share = FIRST_SHARES[number - 1] if later < 1 else (1 - sum(FIRST_SHARES)) / (later * (later + 1))
    return share * (1 - confidence)


def allowed_errors(max_error: float, items: int) -> int:
    # In floating point 0.29 × 100 is just under 29.
    return math.floor(max_error * items + 1e-9)


def loss(bets: Numbers, rates: Numbers, times: Numbers) -> Numbers:
    """A later draw costs less, since its answer was one more undrawn error until then."""
    return np.asarray(np.maximum(0, -np.log1p(-bets / rates) - bets * times))


@dataclass(frozen=True)
class Test:
    """All of it is fixed before the first draw. A poor `bet` or poor rates cost labels, never truth."""

    strata: Sequence[tuple[int, float]]
    """From the surest answers on: how many share a rate, and that rate."""
    allowed: int
    """This is K, the number of wrong answers that the certificate allows."""
    risk: float
    bet: float
    seed: int

    @property
    def size(self) -> int:
        return len(self.rates)

    @cached_property
    def rates(self) -> Numbers:
        """Each answer's rate of being drawn, by rank."""
        counts, rates = zip(*self.strata, strict=True)
        return np.repeat(np.array(rates, np.float64), counts)

    @cached_property
    def times(self) -> Numbers:
        """By rank. NumPy promises that a bit generator's raw stream never changes."""
        uniform = (np.random.PCG64(self.seed).random_raw(self.size) >> np.uint64(11)) * 2.0**-53
        times: Numbers = -np.log1p(-uniform) / self.rates
        return times

    @cached_property
    def draws(self) -> Rows:
        """The ranks, in the order in which they are drawn."""
        return np.argsort(self.times, kind="stable")

    @cached_property
    def bets(self) -> Numbers:
        """The evidence is a mean over three, for a model that is better or worse than expected."""
        return np.asarray(1 - (1 - self.bet) ** _POWERS)

    def time_after(self, drawn: int) -> float:
        return float(self.times[self.draws[drawn - 1]]) if drawn else 0.0

    def losses(self, ranks: Rows) -> Numbers:
        """(ranks, bets): what a wrong answer takes off the logarithm of the evidence."""
        return loss(self.bets, self.rates[ranks, None], self.times[ranks, None])

    def passes(self, losses: Numbers, time: Numbers) -> Mask:
        """`losses` are summed over the wrong answers drawn by `time`. Their last axis is the bets."""
        logarithms = self.bets * (self.allowed + 1) * time[..., None] - losses
        passing: Mask = np.exp(logarithms.clip(-50, 50)) @ _WEIGHTS >= 1 / self.risk
        return passing


def certified_cut(test: Test, wrong: Mask) -> int:
    """How many of the surest answers the first draws vouch for. `wrong` has an entry for each such draw."""
    drawn = test.draws[: len(wrong)]
    times, losses = test.times[drawn], test.losses(drawn) * wrong[:, None]

    def fails(cut: int) -> bool:
        inside = drawn < cut
        if cut - int(inside.sum()) <= test.allowed:
            return False
        return not test.passes(np.cumsum(losses * inside[:, None], axis=0), times).any()

    return bisect_left(range(test.size + 1), True, key=fails) - 1
