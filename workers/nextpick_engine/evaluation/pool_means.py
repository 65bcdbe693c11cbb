"""The mean over a pool of something that only a label tells, from random samples and from predictions.

Each sample gives a regression estimate: the mean prediction for all items, corrected by the errors on
the sample. That is prediction-powered inference with fitted weights (Angelopoulos, Duchi and Zrnic 2023).
The samples' estimates are then averaged, with weights that depend on their sizes and not on their answers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nextpick.schemas.reports import Estimate
from nextpick_engine.evaluation.estimates import Z
from nextpick_engine.evaluation.random_samples import Draws
from nextpick_engine.pool import Mask, Numbers, Rows

FEWEST_DRAWS = 5
MOST_INDEPENDENT_GROUPS = 4
"""Large groups of copies may be alike, so however many there are, their errors cancel no more than this."""


@dataclass(frozen=True)
class _Part:
    """One sample's estimate, in shares of the items."""

    value: float
    errors: Numbers
    """Each drawn unit's. Their squares add up to the variance."""
    step: float
    """How far one more miss would move the value."""
    below: float
    above: float
    """What the items without a sample or a label could take off the value, or add to it."""
    worst_variance: float
    group_error: float = 0
    """The standard error of what is predicted for large groups of copies that have no label."""


def pool_mean(
    values: Numbers,
    known: Mask,
    among: Mask,
    samples: Sequence[tuple[Draws, Sequence[Numbers]]],
    lowest: float = 0,
) -> Estimate | None:
    """Of `values`, which lie from `lowest` to 1 and are read only where `known`, over the rows in `among`.

    Each sample comes with predictors of the values, by row, which must owe nothing to its labels.
    """
    parts = [part for one in samples if (part := _part(values, known, among, *one, lowest))]
    if not parts:
        return None
    weights = 1 / (np.array([part.worst_variance for part in parts]) + 1e-30)
    weights /= weights.sum()
    value, below, above = weights @ np.array([(part.value, part.below, part.above) for part in parts])
    errors = np.concatenate([weight * part.errors for weight, part in zip(weights, parts, strict=True)])
    step = float((weights * [part.step for part in parts]).max())
    value = min(1, max(lowest, value))
    groups = Z * float(weights @ [part.group_error for part in parts])
    low = value - below - math.hypot(_reach(-errors, step), groups)
    high = value + above + math.hypot(_reach(errors, step), groups)
    return Estimate(value=round(value, 12), low=round(max(lowest, low), 12), high=round(min(1, high), 12))


def _reach(errors: Numbers, step: float) -> float:
    """Upwards, of a score interval: as in Wilson's, the variance is the one that its end would imply.

    One more miss than was seen counts towards the skew, since a small sample may have none.
    """
    variance = float(errors @ errors)
    slope = ((errors**3).sum() + step**3) / (variance + step**2 + 1e-30)
    shift, shrinkage = float(Z**2 * slope / 2), 1 + Z**2 / max(1, len(errors))
    return (shift + math.sqrt(shrinkage * Z**2 * variance + shift**2)) / shrinkage


def _part(
    values: Numbers, known: Mask, among: Mask, draws: Draws, predictors: Sequence[Numbers], lowest: float
) -> _Part | None:
    if not (among & draws.drawn & known).any():
        return None
    frame = among & draws.is_random
    if (frame & draws.drawn & known).sum() < FEWEST_DRAWS:
        frame[:] = False
    copies = np.bincount(draws.units[frame], minlength=draws.units.max() + 1)[draws.units]
    large = copies > _largest_sampled_group(
        copies[frame], known[frame], draws.drawn[frame], draws.chances[frame]
    )
    frame &= ~(large & known)
    size, counted = int(among.sum()), among & ~frame & known
    unseen = float((among & ~frame & ~known).sum() / size)
    total = float(values[counted].sum() / size)
    if not frame.any():
        # Too few draws tell nothing of the items without a label.
        mean = total / (1 - unseen)
        bounds = unseen * (mean - lowest), unseen * (1 - mean)
        return _Part(mean, np.zeros(0), 0, *bounds, unseen**2) if unseen < 0.5 else None
    share, drawn, answered = frame.sum() / size, (draws.drawn & ~large)[frame], known[frame]
    chances, seen = draws.chances[frame], drawn & answered
    columns = np.array([one[frame] for one in predictors], np.float64).reshape(-1, len(chances))
    mean, errors, fitted = _regression(columns, seen, values[frame][seen], 1 / chances[seen])
    units = np.unique(draws.units[frame][seen], return_inverse=True)[1]
    weights = share / chances / (1 / chances[drawn]).sum()
    spreads = np.bincount(units, (weights * np.sqrt(1 - chances))[seen])
    gaps, guesses = weights[drawn & ~answered], fitted[drawn & ~answered].clip(lowest, 1)
    mean, group_variance, group_error = min(1, max(lowest, mean)), 0.0, 0.0
    if (groups := copies[frame & large]).size:
        group_variance = float(_group_variance(groups.sum(), len(groups))) / size**2
        # No prediction is taken as surer than nine in ten.
        odds = ((fitted[large[frame]] - lowest) / (1 - lowest)).clip(0.1, 0.9)
        group_error = (1 - lowest) * math.sqrt(group_variance * np.mean(odds * (1 - odds)))
    return _Part(
        value=total + (share + unseen) * mean,
        errors=share * np.bincount(units, errors * np.sqrt(1 - chances[seen])),
        step=(1 - lowest) * float((spreads**3).sum() / (spreads**2).sum()),
        below=unseen * (mean - lowest) + float(gaps @ (guesses - lowest)),
        above=unseen * (1 - mean) + float(gaps @ (1 - guesses)),
        worst_variance=float(spreads @ spreads) + (unseen + float(gaps.sum())) ** 2 + group_variance,
        group_error=group_error,
    )


def _largest_sampled_group(copies: Rows, known: Mask, drawn: Mask, chances: Numbers) -> int:
    """The size up to which groups of copies are left to the sample, chosen for the least variance.

    One draw of a large group would outweigh many others. So a larger group stands only for itself: it is
    counted if it has a label, and otherwise predicted. `copies` has the size of each row's group.
    """
    if copies.max(initial=1) == 1:
        return 1
    sampled, draws = (
        np.bincount(copies, one).cumsum() for one in (copies * (1 / chances - 1), drawn & known)
    )
    squares, rows = (one.sum() - np.bincount(copies, one).cumsum() for one in (copies * ~known, ~known))
    return int(np.where(draws >= FEWEST_DRAWS, sampled + _group_variance(squares, rows), np.inf).argmin())


def _group_variance(squared_sizes: ArrayLike, rows: ArrayLike) -> Numbers:
    """Of the sum over the rows of some groups, if one row's is 1."""
    return np.asarray(np.maximum(squared_sizes, np.square(rows) / MOST_INDEPENDENT_GROUPS))


def _regression(
    columns: Numbers, seen: Mask, values: Numbers, weights: Numbers
) -> tuple[float, Numbers, Numbers]:
    """The mean of a ridge regression's predictions, each draw's error in it, and the predictions.

    The errors are from leaving each draw out, so a fit that only suits the sample narrows nothing.
    """
    columns = columns[columns.std(axis=1) > 1e-6]
    standard = (columns - columns.mean(axis=1, keepdims=True)) / columns.std(axis=1, keepdims=True)
    # A rare low confidence among many near 1 would let one draw set the slope.
    limit = max(2, math.sqrt(len(values)) / 3)
    standard = standard.clip(-limit, limit)
    standard -= standard.mean(axis=1, keepdims=True)
    design = np.vstack([np.ones(len(values)), standard[:, seen]]).T
    weighted = design.T * weights / weights.mean()
    penalty = np.diag([0, *[1 + 2 * len(columns)] * len(columns)])
    influence = np.linalg.solve(weighted @ design + penalty, weighted)
    coefficients, leverages = influence @ values, np.einsum("ij,ji->i", design, influence)
    errors = influence[0] * (values - design @ coefficients) / (1 - leverages)
    return float(coefficients[0]), errors, coefficients[0] + coefficients[1:] @ standard
