"""95% intervals from the holdout."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from nextpick.schemas.reports import Estimate

Marks = NDArray[np.bool_]
"""For each holdout item, along the last axis, whether a head got it right."""

RESAMPLES = 400
_Z = NormalDist().inv_cdf(0.975)


def proportion(marks: Marks) -> Estimate | None:
    """Wilson's score interval."""
    if not (count := len(marks)):
        return None
    share = float(marks.mean())
    centre = (share * count + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(count * share * (1 - share) + _Z**2 / 4) / (count + _Z**2)
    return Estimate(
        value=share, low=max(0, min(share, centre - reach)), high=min(1, max(share, centre + reach))
    )


def allowing_for(estimate: Estimate, lacking: float) -> Estimate:
    """Manski's bounds: that share of the sample is unseen, and may be all right or all wrong."""
    seen = 1 - lacking
    return Estimate(value=estimate.value, low=estimate.low * seen, high=estimate.high * seen + lacking)


def difference(first: Marks, second: Marks) -> Estimate:
    """Of two accuracies on the same items: Wald's interval, with half an item added to each cell."""
    count = len(first) + 2
    won, lost = int((first & ~second).sum()) + 0.5, int((second & ~first).sum()) + 0.5
    reach = _Z * math.sqrt(won + lost - (won - lost) ** 2 / count) / count
    centre, value = (won - lost) / count, (won - lost) / len(first)
    return Estimate(value=value, low=max(-1, centre - reach), high=min(1, centre + reach))


def resampled(marks: Marks, rng: np.random.Generator, halves: Marks | None = None) -> NDArray[np.float64]:
    """(resamples, heads): the accuracies of several heads on the same bootstrap resamples of the holdout.

    `halves` are the marks of further items, each of which counts as half of one.
    """
    patterns, counts = np.unique(marks, axis=1, return_counts=True)
    weights, total = counts.astype(float), marks.shape[1]
    if halves is not None:
        patterns, weights = np.hstack([patterns, halves]), np.append(weights, [0.5] * halves.shape[1])
    drawn = rng.multinomial(total, weights / weights.sum(), RESAMPLES)
    accuracies: NDArray[np.float64] = drawn @ patterns.T / total
    return accuracies
