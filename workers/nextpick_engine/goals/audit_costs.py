"""Plans an audit, and forecasts the labels that it will take. A wrong forecast wastes labels, and no more.

`chances` are those of being wrong, by rank.
"""

import math
from dataclasses import dataclass

import numpy as np

from nextpick_engine.evaluation.certificate import Test, loss
from nextpick_engine.pool import Mask, Numbers, Rows

BASE_CHANCE = 0.3
"""Answers that are surer than this share of the mean chance are all drawn at the rate 1."""
_BETS = np.array([0.03, 0.06, 0.09, 0.13, 0.18, 0.24, 0.31, 0.39, 0.48, 0.6, 0.75, 0.9])
_TIMES = 120


@dataclass(frozen=True)
class Forecast:
    cut: int
    reviews: int
    """Labels for the items past the cut."""
    draws: int
    """Further labels for the audit, within the cut."""

    def cost(self, review_price: float = 1) -> float:
        return self.draws + review_price * self.reviews


def plan(
    chances: Numbers, allowed: int, risk: float, review_price: float, seed: int
) -> tuple[Test, Forecast]:
    """The cheapest audit. Its rates grow with the root of the chance, as in Neyman's allocation."""
    cuts, times = _cuts(len(chances), allowed), _times(allowed)
    counts, errors = np.diff(cuts), np.add.reduceat(chances, cuts[:-1])
    base = BASE_CHANCE * max(float(chances.mean()), 0.1 * (allowed + 1) / len(chances))
    rates = np.sqrt(np.maximum(1, errors / counts / base))
    drawn = -np.expm1(-rates[:, None] * times)
    losses = _expected_losses(errors, rates, drawn, times, _BETS)
    evidence = _BETS * (allowed + 1) * times[:, None] - losses
    passing = evidence.max(axis=2) >= -math.log(risk)
    forecast = _cheapest(cuts, counts, drawn, passing, cuts <= allowed, review_price)
    best = int(np.searchsorted(cuts, forecast.cut))
    bet = float(_BETS[evidence[best, passing[best].argmax()].argmax()])
    return Test(list(zip(counts.tolist(), rates.tolist(), strict=True)), allowed, risk, bet, seed), forecast


def during_audit(test: Test, chances: Numbers, costs: Numbers, wrong: Mask, certified: int) -> Forecast:
    """The cheapest way on. `costs` are the answers that each rank still takes. `wrong` is by draw so far."""
    cuts, times = np.union1d(_cuts(test.size, test.allowed), [certified]), _times(test.allowed)
    starts, found = cuts[:-1], np.sort(test.draws[: len(wrong)][wrong])
    counts, errors = np.add.reduceat(costs, starts), np.add.reduceat(chances * (costs > 0), starts)
    drawn = -np.expm1(-test.rates[starts, None] * times)
    so_far = _within(test.losses(found))[np.searchsorted(found, cuts)]
    times = times + test.time_after(len(wrong))
    to_come = _expected_losses(errors, test.rates[starts], drawn, times, test.bets)
    passing = test.passes(so_far[:, None] + to_come, times)
    return _cheapest(cuts, counts, drawn, passing, cuts <= certified, 1)


def _expected_losses(
    errors: Numbers, rates: Numbers, drawn: Numbers, times: Numbers, bets: Numbers
) -> Numbers:
    """(cuts, times, bets)."""
    each = loss(bets, rates[:, None, None], times[:, None])
    found = errors[:, None] * np.diff(drawn, axis=1, prepend=0)
    return _within((found[..., None] * each).cumsum(axis=1))


def _cheapest(
    cuts: Rows,
    counts: Rows | Numbers,
    drawn: Numbers,
    passing: Mask,
    free: Mask,
    review_price: float,
) -> Forecast:
    """`drawn` is the share of each stratum drawn by each time. `free` marks the cuts that need no draw."""
    inside = _within(counts.astype(np.float64))
    by_then = _within(counts[:, None] * drawn)[np.arange(len(cuts)), passing.argmax(axis=1)]
    draws = np.where(free, 0, np.maximum(1, np.where(passing.any(axis=1), by_then, inside)))
    reviews = inside[-1] - inside
    best = int((draws + review_price * reviews).argmin())
    return Forecast(int(cuts[best]), round(reviews[best]), math.ceil(draws[best]))


def _within(by_stratum: Numbers) -> Numbers:
    """Sums for each cut, the first of which is 0."""
    return np.concatenate([np.zeros((1, *by_stratum.shape[1:])), by_stratum.cumsum(axis=0)])


def _cuts(size: int, allowed: int) -> Rows:
    """From 0 to `size`, closest together among the least sure answers, where the errors are."""
    past = np.concatenate([np.geomspace(1 + size / 1000, size, 40), np.linspace(0, size, 21)])
    return np.union1d(np.maximum(0, size - past.astype(np.int64)), [min(size, allowed)])


def _times(allowed: int) -> Numbers:
    return np.geomspace(0.2 / (allowed + 1), 3, _TIMES)
