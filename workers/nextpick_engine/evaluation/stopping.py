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
RARE = 0.25
"""A class is rare below this part of an even share of the pool."""
SEARCH = 200
SMALL_GROWTH = 0.01
"""A rare class is still being found while the last `SEARCH` labels hold more than this share of its own."""


@dataclass(frozen=True)
class Gain:
    expected: float
    at_most: float
    """The 90th percentile over resamples of the holdout."""


@dataclass(frozen=True)
class RareClass:
    name: str
    found: int
    lately: int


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
    rare_classes: Sequence[RareClass] = ()
    unfinished: int = 0
    """Items that have some of their `labels_per_item`."""
    out_of_reach: int = 0
    """Items that need a label, and that the queue does not offer."""
    retired: int = 0
    """Items that were skipped too often, and have no label."""
    other_work: str | None = None
    """A sentence on whatever else is due."""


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


def rare_classes(names: Sequence[str], presumed: Rows, labels: Rows) -> list[RareClass]:
    """`presumed` has the label, or else the prediction, of a sample of the pool. `labels` are in order."""
    size = len(names)
    rare = np.bincount(presumed, minlength=size) < RARE * len(presumed) / max(1, size)
    found, lately = (np.bincount(some, minlength=size) for some in (labels, labels[-SEARCH:]))
    seen = np.flatnonzero(rare & (found > 0)).tolist()
    return [RareClass(names[i], int(found[i]), int(lately[i])) for i in seen]


def advise(signs: Signs) -> tuple[Advice, str]:
    if not signs.unlabelled and signs.labels:
        return _after_the_last_item(signs)
    enough = max(FEWEST_LABELS, FEWEST_LABELS_PER_CLASS * signs.class_count)
    if signs.labels < enough or signs.stability is None or signs.coverage is None:
        return (
            "too_early",
            f"Too early to tell: advice needs {enough:,} labels to train on, and has {signs.labels:,}.",
        )
    if signs.unseen_classes:
        return "continue", f"The class {signs.unseen_classes[0]!r} has no label to learn from yet."
    if signs.class_count < 2:
        return "continue", "All labels name one class, so the model has nothing to tell apart yet."
    for rare in signs.rare_classes:
        if rare.lately > SMALL_GROWTH * rare.found:
            return (
                "continue",
                f"The rare class {rare.name!r} is still being found: "
                f"{rare.lately:,} of its {rare.found:,} items came in the last {SEARCH} labels.",
            )
    if signs.coverage < COVERED:
        return "continue", f"{1 - signs.coverage:.0%} of the pool has no labelled item nearby."
    advice, reason = _on_accuracy(signs, signs.stability)
    if advice != "stop":
        return advice, reason
    if due := _work_due(signs):
        return "continue", due
    scope = "This is about overall accuracy"
    if signs.rare_classes:
        scope += f": items of the rare class {signs.rare_classes[0].name!r} may still be unfound"
    return "stop", f"{reason} {scope}."


def _after_the_last_item(signs: Signs) -> tuple[Advice, str]:
    if due := _work_due(signs):
        return "continue", due
    if signs.out_of_reach:
        return (
            "continue",
            f"The queue has run out, but the pool has {_items(signs.out_of_reach)} left outside its filter "
            "or without an embedding.",
        )
    return used_up(signs.unseen_classes, signs.retired)


def used_up(unseen_classes: Sequence[str], retired: int) -> tuple[Advice, str]:
    if unseen_classes:
        return (
            "continue",
            f"The pool is used up, and the class {unseen_classes[0]!r} has no label to learn from. "
            "Upload items of it, or remove the class.",
        )
    but = f", except for {_items(retired)} that skips have retired" if retired else ""
    return "stop", f"No item is left to label{but}."


def _work_due(signs: Signs) -> str | None:
    if signs.unfinished:
        return f"A further annotator's label is still due on {_items(signs.unfinished)}."
    return signs.other_work


def _items(count: int) -> str:
    return f"{count:,} item{'' if count == 1 else 's'}"


def _on_accuracy(signs: Signs, stability: float) -> tuple[Advice, str]:
    changed = f"last {STEP} labels changed {1 - stability:.1%} of the predictions"
    if stability < STABLE:
        return "continue", f"The {changed}."
    if signs.holdout_lags:
        return "too_early", "Too early to tell: the holdout has yet to catch up with the pool."
    if 1 - stability < SMALL_GAIN and signs.gain is None:
        return "stop", f"The {changed}, and accuracy cannot have gained more than that."
    if signs.gain is None:
        need = f"a uniform holdout of {FEWEST_HOLDOUT} labels would show whether for the better"
        return "too_early", f"Too early to tell: the {changed}, and {need}."
    gain = f"next {STEP} labels should add about {100 * signs.gain.expected:.2f} points of accuracy"
    if signs.gain.expected >= SMALL_GAIN:
        return "continue", f"The {gain}."
    if signs.gain.at_most >= SMALL_GAIN:
        return "too_early", f"Too early to tell: the {gain}, but the holdout is too small to be sure."
    return "stop", f"The {gain}, and the {changed}."
