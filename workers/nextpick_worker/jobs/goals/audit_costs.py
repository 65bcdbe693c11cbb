"""Forecasts the labels that a certificate will take. A wrong forecast wastes labels, and no more."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nextpick_worker.jobs.goals.certificate import Numbers, Test

PRIOR_ERRORS = 8
"""The model's own estimate of its errors weighs as much as an audit in which so many are allowed."""
_STEPS = np.concatenate([[0], np.geomspace(1e-5, 0.999, 300)])
_CUTS = 200


@dataclass(frozen=True)
class Forecast:
    cut: int
    reviews: int
    """Labels for the items past the cut."""
    draws: int
    """Further labels for the audit, within the cut."""
    theta: float

    def cost(self, review_price: float = 1) -> float:
        return self.draws + review_price * self.reviews


def before_audit(chances: Numbers, allowed: int, risk: float, review_price: float) -> Forecast:
    """The cheapest cut. `chances` are those of being wrong, smallest first.

    With W wrong answers, x = W(1 − e⁻ˢ) are drawn by the time s. With m = (K + 1)s the best θ is x / m,
    and then the logarithm of the evidence is m(θ ln θ + 1 − θ).
    """
    cuts = _cuts(len(chances), allowed)
    errors = np.append(0, np.cumsum(chances))[cuts]
    shares = _STEPS[1:]
    most = -(allowed + 1) * np.log1p(-shares)
    theta = np.clip(errors[:, None] * shares / most, 0.05, 1)
    passing = most * (theta * np.log(theta) + 1 - theta) >= -math.log(risk)
    first = passing.argmax(axis=1)
    draws = cuts * np.where(cuts <= allowed, 0, np.where(passing.any(axis=1), shares[first], 1))
    reviews = len(chances) - cuts
    best = int((draws + review_price * reviews).argmin())
    return Forecast(
        int(cuts[best]),
        int(reviews[best]),
        math.ceil(draws[best]),
        min(float(theta[best, first[best]]), 0.98),
    )


def during_audit(
    test: Test, chances: Numbers, unlabelled: NDArray[np.bool_], wrong: NDArray[np.bool_], certified: int
) -> Forecast:
    """The cheapest way on. `chances` and `unlabelled` are by rank, and `wrong` is for the draws so far."""
    cuts = np.union1d(_cuts(test.size, test.allowed), [certified])
    cuts = cuts[cuts >= certified]
    found = np.searchsorted(np.sort(test.draws[: len(wrong)][wrong]), cuts)
    done, prior = _weights(test, len(wrong))
    errors = (found + prior * np.append(0, np.cumsum(chances))[cuts]) / (done + prior)
    more = (1 - done) * _STEPS
    passing = test.passes(found[:, None] + errors[:, None] * more, -np.log1p(-done - more))
    inside = np.append(0, np.cumsum(unlabelled))[cuts]
    further = np.where(passing.any(axis=1), _STEPS[passing.argmax(axis=1)], 1)
    draws = np.where(cuts == certified, 0, np.maximum(1, inside * further))
    reviews = inside[-1] - inside
    best = int((draws + reviews).argmin())
    return Forecast(int(cuts[best]), int(reviews[best]), math.ceil(draws[best]), test.theta)


def expected_errors(test: Test, chances: Numbers, wrong: NDArray[np.bool_]) -> float:
    """Among all of an audit's answers: a blend of the model's estimate and the audit's."""
    done, prior = _weights(test, len(wrong))
    return float((wrong.sum() + prior * chances.sum()) / (done + prior))


def outweighs_the_model(test: Test, drawn: int) -> bool:
    done, prior = _weights(test, drawn)
    return done >= 2 * prior


def _weights(test: Test, drawn: int) -> tuple[float, float]:
    """The share of the answers drawn, and the share that the model's own estimate counts for."""
    return -math.expm1(-test.time_after(drawn)), min(1, PRIOR_ERRORS / (test.allowed + 1))


def _cuts(size: int, allowed: int) -> NDArray[np.int64]:
    """Closest together among the least sure answers, where the errors are."""
    past = np.concatenate([[0], np.geomspace(1, max(size, 1), _CUTS), np.linspace(0, size, _CUTS // 4)])
    return np.union1d(np.maximum(0, size - past.astype(np.int64)), [min(size, allowed)])
