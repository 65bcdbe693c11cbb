"""The test behind a certificate: Wald's sequential test for the rate of a Poisson process.

An audit fixes a model's answers, from the surest to the least sure, and gives each an independent
exponential time at which it is drawn for a person to label. Let x count the wrong answers drawn by the
time s among the first `cut`. For any θ in (0, 1), take the evidence

    E = θ^x · exp((1 − θ)(K + 1) s).

The chance is at most `risk` that, at any time and for any cut, E ≥ 1 / risk while more than K of the
first `cut` answers are wrong and not yet drawn. The same holds for a mean of such E. docs/goals.md has
the proof.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nextpick_engine.pool import Rows

Numbers = NDArray[np.float64]

FIRST_SHARE = 0.8


def risk_of(number: int, confidence: float) -> float:
    """What a pool's audit with this number, from 1, may risk. All of them add up to 1 − confidence."""
    share = FIRST_SHARE if number == 1 else (1 - FIRST_SHARE) / (number * (number - 1))
    return share * (1 - confidence)


def allowed_errors(max_error: float, items: int) -> int:
    # In floating point 0.29 × 100 is just under 29.
    return math.floor(max_error * items + 1e-9)


@dataclass(frozen=True)
class Test:
    """All of it is fixed before the first draw."""

    size: int
    allowed: int
    """K."""
    risk: float
    theta: float
    """The wrong answers that the test expects, as a share of K. A poor guess costs labels, never truth."""
    seed: int

    @cached_property
    def times(self) -> Numbers:
        """By rank. NumPy promises that a bit generator's raw stream never changes."""
        uniform = (np.random.PCG64(self.seed).random_raw(self.size) >> np.uint64(11)) * 2.0**-53
        times: Numbers = -np.log1p(-uniform)
        return times

    @cached_property
    def draws(self) -> Rows:
        """The ranks, in the order in which they are drawn."""
        return np.argsort(self.times, kind="stable")

    def time_after(self, drawn: int) -> float:
        return float(self.times[self.draws[drawn - 1]]) if drawn else 0.0

    def passes(self, wrong: Numbers | Rows, time: Numbers) -> NDArray[np.bool_]:
        """The evidence is a mean over θ², θ and √θ, for a model that is better or worse than expected."""
        terms = [
            math.log(weight) + wrong * math.log(theta) + (1 - theta) * (self.allowed + 1) * time
            for weight, theta in ((0.1, self.theta**2), (0.7, self.theta), (0.2, self.theta**0.5))
        ]
        passing: NDArray[np.bool_] = np.logaddexp.reduce(terms) >= -math.log(self.risk)
        return passing


def certified_cut(test: Test, wrong: NDArray[np.bool_]) -> int:
    """How many of the surest answers the first draws vouch for. `wrong` has an entry for each such draw."""
    drawn = test.draws[: len(wrong)]
    times = test.times[drawn]

    def fails(cut: int) -> bool:
        inside = drawn < cut
        if cut - int(inside.sum()) <= test.allowed:
            return False
        return not test.passes(np.cumsum(wrong & inside), times).any()

    return bisect_left(range(test.size + 1), True, key=fails) - 1
