"""Whether more labels are worth their while."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nextpick_engine.numerics.distances import k_nearest_squared, nearest_squared
from nextpick_engine.numerics.space import Space
from nextpick_engine.pool import Rows
from nextpick_worker.jobs.reports.intervals import Marks, resampled

Advice = Literal["too_early", "continue", "stop"]

STEP = 100
"""The labels that stability looks back over, and the gain ahead."""
FEWEST_LABELS = 200
FEWEST_LABELS_PER_CLASS = 3
FEWEST_HOLDOUT = 50
SMALL_GAIN = 0.0025
STABLE = 0.95
COVERED = 0.9
NEIGHBOURHOOD = 0.02


@dataclass(frozen=True)
class Gain:
    expected: float
    at_most: float
    """The 90th percentile over resamples of the holdout."""


@dataclass(frozen=True)
class Signs:
    labels: int
    class_count: int
    unlabelled: int
    unseen_classes: Sequence[str]
    stability: float | None
    coverage: float | None
    gain: Gain | None
    holdout_lags: bool


def coverage(space: Space, sample: Rows, labelled: Rows) -> float:
    """The share of a sample of the pool that has a label among the nearest `NEIGHBOURHOOD` of the pool."""
    points = space.take(sample)
    # Each point is its own nearest neighbour.
    neighbours = 1 + max(5, round(NEIGHBOURHOOD * len(sample)))
    radius = k_nearest_squared(points, points, neighbours, space.monitor)[:, -1]
    # The slack is for duplicates, whose distances are rounding errors.
    return float(
        (nearest_squared(points, space.take(labelled), space.monitor) <= radius + 1e-5).float().mean()
    )


def expected_gain(counts: Sequence[int], marks: Marks, rng: np.random.Generator) -> Gain | None:
    """From the power law error = a · labels^(−b), fitted from a quarter of the labels on."""
    late = np.array(counts) >= counts[-1] / 4
    holdout = marks.shape[1]
    if late.sum() < 3 or holdout < FEWEST_HOLDOUT:
        return None
    accuracies = np.vstack([marks[late].mean(axis=1), resampled(marks[late], rng)])
    # Half a mistake keeps the logarithm of a perfect score finite.
    errors = ((1 - accuracies) * holdout + 0.5) / (holdout + 1)
    slopes = np.polyfit(np.log(counts)[late], np.log(errors).T, 1)[0]
    gains = errors[:, -1] * (1 - (1 + STEP / counts[-1]) ** np.minimum(slopes, 0))
    return Gain(float(gains[0]), float(np.percentile(gains[1:], 90)))


def advise(signs: Signs) -> tuple[Advice, str]:
    if not signs.unlabelled and signs.labels:
        return "stop", "No item is left to label."
    enough = max(FEWEST_LABELS, FEWEST_LABELS_PER_CLASS * signs.class_count)
    if signs.labels < enough or signs.stability is None or signs.coverage is None:
        return (
            "too_early",
            f"Too early to tell: advice needs {enough:,} labels to train on, and has {signs.labels:,}.",
        )
    changed = f"last {STEP} labels changed {1 - signs.stability:.1%} of the predictions"
    if signs.unseen_classes:
        return "continue", f"The class {signs.unseen_classes[0]!r} has no label to learn from yet."
    if signs.coverage < COVERED:
        return "continue", f"{1 - signs.coverage:.0%} of the pool has no labelled item nearby."
    if signs.stability < STABLE:
        return "continue", f"The {changed}."
    if 1 - signs.stability < SMALL_GAIN and signs.gain is None:
        return "stop", f"The {changed}, and accuracy cannot have gained more than that."
    if signs.gain is None:
        need = f"a holdout of {FEWEST_HOLDOUT} labels would show whether for the better"
        return "too_early", f"Too early to tell: the {changed}, and {need}."
    if signs.holdout_lags:
        return "too_early", "Too early to tell: the holdout has yet to catch up with the pool."
    gain = f"next {STEP} labels should add about {100 * signs.gain.expected:.2f} points of accuracy"
    if signs.gain.expected >= SMALL_GAIN:
        return "continue", f"The {gain}."
    if signs.gain.at_most >= SMALL_GAIN:
        return "too_early", f"Too early to tell: the {gain}, but the holdout is too small to be sure."
    return "stop", f"The {gain}, and the {changed}."
