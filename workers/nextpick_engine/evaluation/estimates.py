"""Estimates with 95% intervals, from items that carry weights."""

import math

import numpy as np
from scipy import special

from nextpick.schemas.reports import Estimate
from nextpick_engine.pool import Mask, Numbers

RESAMPLES = 400
Z = float(special.ndtri(0.975))


def ratio_score(
    losses: Numbers, scales: Numbers, weights: Numbers, *, bounded: bool = True, z: float = Z
) -> Estimate | None:
    """1 − Σ w·loss / Σ w·scale. `bounded` says that no loss exceeds its scale.

    The interval is then Wilson's at the effective sample size, as Korn and Graubard (1998) propose.
    Otherwise it is Student's for the logarithm of the ratio, with Satterthwaite's degrees of freedom.
    """
    if not (total := float(weights @ scales)):
        return None
    error = float(weights @ losses) / total
    squares = (weights * (losses - error * scales) / total) ** 2
    variance = float(squares.sum())
    if bounded:
        size = _effective_size(weights * scales)
        return _wilson(1 - error, min(size, error * (1 - error) / variance) if variance > 1e-20 else size, z)
    if variance < 1e-100:
        return Estimate(value=1 - error, low=1 - error, high=1 - error)
    reach = special.stdtrit(2 * _effective_size(squares), special.ndtr(z)) * math.sqrt(variance) / error
    return Estimate(value=1 - error, low=1 - error * math.exp(reach), high=1 - error * math.exp(-reach))


def proportion(correct: Mask, weights: Numbers | None = None) -> Estimate | None:
    ones = np.ones(len(correct))
    return ratio_score(ones - correct, ones, ones if weights is None else weights)


def _effective_size(weights: Numbers) -> float:
    """Kish's effective sample size."""
    return float(1 / ((weights / weights.sum()) ** 2).sum())


def _wilson(share: float, size: float, z: float) -> Estimate:
    share = min(1.0, max(0.0, round(share, 12)))
    centre = (share * size + z**2 / 2) / (size + z**2)
    reach = z * math.sqrt(size * share * (1 - share) + z**2 / 4) / (size + z**2)
    return Estimate(
        value=share, low=max(0, min(share, centre - reach)), high=min(1, max(share, centre + reach))
    )


def allowing_for(estimate: Estimate, unseen: float) -> Estimate:
    """Manski's bounds: that share of the pool has no sample, and may be all right or all wrong."""
    low, high = min(estimate.low, estimate.low * (1 - unseen)), estimate.high + (1 - estimate.high) * unseen
    return Estimate(value=estimate.value, low=low, high=high)


def difference(first: Mask, second: Mask, weights: Numbers) -> Estimate:
    """Of two accuracies on the same items: Wald's interval, with half an item added to each cell."""
    size = _effective_size(weights)
    won, lost = (
        size * float(np.average(only, weights=weights)) + 0.5 for only in (first & ~second, second & ~first)
    )
    reach = Z * math.sqrt(won + lost - (won - lost) ** 2 / (size + 2)) / (size + 2)
    centre = (won - lost) / (size + 2)
    return Estimate(value=(won - lost) / size, low=max(-1, centre - reach), high=min(1, centre + reach))


def resampled(
    values: Numbers, weights: Numbers, rng: np.random.Generator, counts: Numbers | None = None
) -> Numbers:
    """(resamples, rows of `values`): their weighted means over the same bootstrap resamples of the columns.

    `counts` says as how many items each column counts.
    """
    counts = np.ones(len(weights)) if counts is None else counts
    drawn = rng.multinomial(int(counts.sum()), counts / counts.sum(), RESAMPLES) * weights
    means: Numbers = drawn @ values.T / drawn.sum(axis=1, keepdims=True)
    return means
