"""The queue against random labels."""

from collections.abc import Sequence

import numpy as np

from nextpick.schemas.reports import Control, CurvePoint, Estimate
from nextpick_engine.evaluation.estimates import difference, resampled
from nextpick_engine.pool import Mask, Numbers


def compare(
    counts: Sequence[int],
    correct: Mask,
    curve: list[CurvePoint],
    control: Mask,
    weights: Numbers,
    rng: np.random.Generator,
) -> Control:
    """`correct` has a row for each of the main curve's `counts`. `control` is for `curve`'s last point."""
    labels = curve[-1].labels
    both = np.vstack([correct, control])
    # As in `difference`. Otherwise a side that wins no item of a small holdout would win no resample either.
    only_control = np.arange(len(both)) == len(correct)
    halves = np.column_stack([only_control, ~only_control])
    padded = np.hstack([both, halves]) * 1.0, np.append(weights, [weights.mean()] * 2)
    draws = resampled(*padded, rng, np.append(np.ones(len(weights)), [0.5, 0.5]))
    saved, *others = (
        labels - labels_to_reach(counts, accuracies[:-1], accuracies[-1])
        for accuracies in (np.average(both, axis=1, weights=weights), *draws)
    )
    low, high = np.percentile(others, [2.5, 97.5])
    advantage = difference(correct[counts.index(labels)], control, weights)
    if advantage.low <= 0 <= advantage.high:
        # The bootstrap is too sure of a small holdout, and must not claim what the exact comparison cannot.
        low, high = min(low, 0), max(high, 0)
    return Control(
        labels=labels,
        curve=curve,
        advantage=advantage,
        labels_saved=Estimate(value=round(saved), low=round(min(low, saved)), high=round(max(high, saved))),
        verdict="better" if advantage.low > 0 else "worse" if advantage.high < 0 else "unclear",
    )


def labels_to_reach(counts: Sequence[int], accuracies: Numbers, target: float) -> float:
    """Where a curve crosses the target, within the counts that were measured.

    A noisy curve crosses more than once. The first crossing would flatter it, so this is midway between the
    first and the last.
    """
    crossings = []
    for rising in (np.maximum.accumulate(accuracies), np.minimum.accumulate(accuracies[::-1])[::-1]):
        after = int(np.searchsorted(rising, target - 1e-12))
        around = slice(max(0, after - 1), after + 1)
        crossings.append(np.interp(target, rising[around], counts[around]))
    return float(np.mean(crossings))
