"""How many items of a class are still unread: an estimate, and two upper bounds.

`hits` has an entry for each answer, in order: whether its item was of the class.
"""

import math
from bisect import bisect_left

import numpy as np
from scipy import special, stats

from nextpick_engine.pool import Mask, Numbers, Rows

RISK = 0.05
BIAS = 1.5
"""The assumption behind `bound_by_ranking`: a hit is at least this many times as likely to come next."""
WARM_UP = 0.3
"""The share of the hits that the estimate ignores, since the model had learned little when they came."""

_LOCATIONS, _SCALES = (
    grid.reshape(-1, 1) for grid in np.meshgrid(np.linspace(-12, 2, 57), np.geomspace(0.65, 1.55, 7))
)
_LOG_PRIOR = stats.norm.logpdf(np.log(_SCALES[:, 0]), 0, 0.15)


def bound_by_ranking(hits: Mask, unread: int, bias: float = BIAS) -> int:
    """The most that could be left, had the items been drawn from an urn with that bias."""
    return bisect_left(range(1, unread + 1), True, key=lambda left: rules_out(hits, unread, left, bias))


def rules_out(hits: Mask, unread: int, left: int, bias: float) -> bool:
    """Whether the reading shows that fewer than `left` of the unread items are hits.

    Callaghan and Müller-Hansen's test (2020) over every tail of the reading. If a tail took the share f of
    the other items that were unread at its start, it would take each hit with chance 1 − (1 − f)^bias.
    """
    if left > unread:
        return True
    starts = np.append(0, np.flatnonzero(hits) + 1)
    found = np.arange(len(starts))[::-1]
    misses = len(hits) - starts - found
    chances = 1 - (1 - misses / (misses + unread - left + 1)) ** bias
    return bool(special.bdtr(found, found + left, chances).min() < RISK)


def bound_by_sample(drawn: int, found: int, items: int, expected: float) -> int:
    """The most hits that `items` could hold, given uniform draws without replacement.

    For the true count K, Σ π(k) P(draws | k) / P(draws | K) is a supermartingale that starts at 1 or less.
    By Ville's inequality it ever reaches 1 / RISK with a chance of at most RISK, however often one looks.
    π is geometric, with the mean `expected`, which must be chosen before the first draw.
    """
    counts = np.arange(found, items - drawn + found + 1)
    likelihoods = _log_falling(counts, found) + _log_falling(items - counts, drawn - found)
    mixture = special.logsumexp(likelihoods + stats.geom.logpmf(counts + 1, 1 / (1 + expected)))
    return int(counts[likelihoods > mixture + math.log(RISK)].max())


def _log_falling(values: Rows, steps: int) -> Numbers:
    logs: Numbers = special.gammaln(values + 1) - special.gammaln(values - steps + 1)
    return logs


def estimate(hits: Mask, unread: int) -> tuple[int, int]:
    """The 2.5% quantile and the median of the number left, from a ROC curve fitted to the reading.

    Let u be the share of the pool's other items that are read before a hit. The model is that logit u has a
    logistic distribution, with a scale near 1.
    """
    misses = np.cumsum(~hits, dtype=np.int64)
    others = misses[-1] + unread + 2

    def share_found(passed: Rows) -> Numbers:
        shares: Numbers = special.expit((special.logit(passed / others) - _LOCATIONS) / _SCALES)
        return shares

    places, counts = np.unique(misses[hits][int(WARM_UP * hits.sum()) :], return_counts=True)
    before = share_found(places[:1])
    seen = (share_found(misses[-1:] + 1) - before).clip(1e-300)
    chances = (share_found(places + 1) - share_found(places)) / seen
    so_far = (seen / (1 - before).clip(1e-300)).clip(1e-12, 1)[:, 0]
    posterior = special.softmax(np.log(chances.clip(1e-300)) @ counts + _LOG_PRIOR + np.log(so_far))

    def at_most(left: int) -> float:
        return float(posterior @ special.nbdtr(left, int(counts.sum()), so_far))

    possible = at_most(unread)
    low, median = (bisect_left(range(unread), level * possible, key=at_most) for level in (0.025, 0.5))
    return low, median
