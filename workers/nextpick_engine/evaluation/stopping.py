"""The one rule for when to stop labelling, behind both the report's advice and the goal `model`."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nextpick.schemas.reports import StopCode
from nextpick_engine.evaluation.estimates import resampled
from nextpick_engine.evaluation.holdout import FEWEST_ITEMS
from nextpick_engine.evaluation.scoring import Evaluation
from nextpick_engine.evaluation.wording import counted, named_score, roughly
from nextpick_engine.pool import Numbers

Z_TO_STOP = 2.33
"""One-sided 99%. The holdout is looked at many times, so each look must be strict."""
STEP = 100
"""The labels that the gain looks ahead."""
SMALL_GAIN = 0.0025
FEWEST_LABELS, FEWEST_LABELS_PER_CLASS, FEWEST_HOLDOUT = 200, 3, 50
"""A plateau cannot be told with less."""
MOST_UNSEEN = 0.05
"""The share of the pool that may be without a sample at a plateau, while the holdout can still grow."""
RARE = 0.25
"""A class is rare below this part of an even share of the holdout."""
PLENTY = 100
"""A class that is missed with so many labels does not hold off the end at a plateau."""


@dataclass(frozen=True)
class Outlook:
    """The power law through the model's error now."""

    labels: int
    error: float
    gain: float
    """The fall in the error that the next `STEP` labels should bring."""
    gain_at_most: float
    """The 90th percentile over resamples of the holdout."""

    def error_at(self, factor: float, *, at_best: bool) -> float:
        """The error that is expected with `factor` times as many labels."""
        kept = max(1e-9, 1 - (self.gain_at_most if at_best else self.gain) / self.error)
        return float(self.error * kept ** (math.log(factor) / math.log1p(STEP / self.labels)))


@dataclass(frozen=True)
class Advice:
    advice: Literal["too_early", "continue", "stop"]
    code: StopCode
    reason: str
    outlook: Outlook | None = None
    is_success: bool = False
    """At a stop: the target is shown, or without one the model is of use."""


def advise(found: Evaluation, target: float | None = None, ended: StopCode | None = None) -> Advice:
    """`ended` is a stop that came before the last labels. They do not call the annotators back."""
    pool, accuracy = found.pool, found.accuracy
    has_model = pool.can_learn(found.training)
    if pool.vectors_coming:
        return Advice("too_early", "few_labels", "Items are still being embedded.")
    if target is not None and accuracy is not None:
        wanted = f"The {named_score(pool.task.metric, target, 'at least ')}"
        if _is_shown(found, target):
            return Advice("stop", "accuracy", f"{wanted} is shown.", is_success=True)
        if ended == "accuracy" and accuracy.high >= target and not _flaw(found):
            return Advice("stop", ended, f"{wanted} was shown before the last labels came.", is_success=True)
    if not pool.items_left and pool.labelled.any():
        return _stop(found, target, "no_items", "No item is left to label.")
    if not has_model:
        reason = f"There is no model yet: it needs {pool.task.needs} outside the holdout."
        if unlearned := [one.name for one in found.classes if not one.labels]:
            reason += f" The class {unlearned[0]!r} has no label to learn from."
        return Advice(
            "continue" if len(found.training) >= FEWEST_LABELS else "too_early", "few_labels", reason
        )
    if accuracy is None:
        if not pool.holdout_share:
            return Advice("too_early", "no_holdout", "Only a random holdout can show when to stop.")
        reason = f"The model is tested once the holdout's first {FEWEST_ITEMS} items have labels."
        return Advice("too_early", "small_holdout", reason)
    return _on_the_curve(found, target, was_flat=ended == "plateau")


def _on_the_curve(found: Evaluation, target: float | None, *, was_flat: bool) -> Advice:
    sample, outlook = found.sample, _outlook(found)
    lags = sample.unseen > MOST_UNSEEN and sample.waiting > 0 and sample.can_grow
    if lags and not was_flat:
        reason = f"The holdout has yet to catch up with {sample.unseen:.0%} of the pool."
        return Advice("too_early", "small_holdout", reason)
    if outlook is not None:
        gain = f"next {STEP} labels should add about {100 * outlook.gain:.2f} points"
        in_sight = target is not None and 1 - outlook.error_at(2, at_best=True) > target
        worth_going_on = (in_sight and sample.can_grow and not _flaw(found)) or any(
            one.labels < PLENTY for one in found.missed_classes
        )
        is_flat = outlook.gain_at_most < SMALL_GAIN and not worth_going_on
        if is_flat and not was_flat and (rare := _rare_class_still_found(found)) is not None:
            return Advice("continue", "improving", f"The rare class {rare!r} is still being found.", outlook)
        if was_flat or is_flat:
            return _stop(found, target, "plateau", f"More labels have stopped paying: the {gain}.", outlook)
    if flaw := _flaw(found):
        return Advice("continue", *flaw, outlook)
    assert found.accuracy is not None
    if target is not None and found.accuracy.value > target and sample.can_grow:
        return Advice("too_early", "small_holdout", "More of the holdout is being labelled.", outlook)
    if outlook is None and len(found.training) < _enough_labels(found):
        reason = (
            f"The learning curve needs {_enough_labels(found):,} labels before it shows what more would add."
        )
        return Advice("too_early", "few_labels", reason)
    if outlook is None or outlook.gain < SMALL_GAIN:
        reason = "The holdout is too small to show what more labels would add."
        return Advice("too_early", "small_holdout", reason, outlook)
    return Advice("continue", "improving", f"The {gain}.", outlook)


def _rare_class_still_found(found: Evaluation) -> str | None:
    """The accuracy hardly shows such a class. The last labels hold over 1% of its own."""
    pool, even_share = found.pool, len(found.truth) / max(1, len(found.classes))
    lately = pool.task.class_counts(pool.answers[found.training[-2 * STEP :]])
    for index, one in enumerate(found.classes if even_share >= FEWEST_ITEMS else ()):
        if one.holdout < RARE * even_share and lately[index] > 0.01 * one.labels:
            return one.name
    return None


def _is_shown(found: Evaluation, target: float) -> bool:
    strict = found.estimate(found.predicted, Z_TO_STOP)
    return strict is not None and strict.low >= target and not _flaw(found)


def _flaw(found: Evaluation) -> tuple[StopCode, str] | None:
    """What a good overall figure can hide."""
    for one in found.missed_classes:
        assert one.recall is not None
        return "class_missed", (
            f"The model misses most of the class {one.name!r}: it finds {one.recall.value:.0%} of the "
            f"{one.holdout:,} in the holdout, and has {counted(one.labels, 'label')} of it."
        )
    if found.baseline is not None and not found.beats_baseline:
        figure = named_score(found.pool.task.metric, found.baseline.accuracy)
        return "baseline", f"The model is not shown to beat one fixed answer, with its {figure}."
    return None


def _stop(
    found: Evaluation, target: float | None, code: StopCode, reason: str, outlook: Outlook | None = None
) -> Advice:
    pool, accuracy, baseline = found.pool, found.accuracy, found.baseline
    is_of_use = pool.can_learn(found.training) and not found.missed_classes
    if accuracy is not None and baseline is not None:
        is_of_use = is_of_use and accuracy.value > baseline.accuracy
    flaw = _flaw(found)
    if target is not None:
        wanted, strict = named_score(pool.task.metric, target), found.estimate(found.predicted, Z_TO_STOP)
        if flaw and accuracy is not None and accuracy.value >= target:
            reason += f" The model is above the {wanted}, but that is not enough."
        elif strict is not None and strict.value >= target:
            reason += f" The holdout is too small to show the {wanted} with 99% confidence."
        else:
            reason += f" The {wanted} has not been shown."
    elif not is_of_use:
        reason += " The model is not ready for use."
    if flaw:
        reason += f" {flaw[1]}"
    return Advice("stop", code, reason, outlook, is_success=target is None and is_of_use)


def _enough_labels(found: Evaluation) -> int:
    return max(FEWEST_LABELS, FEWEST_LABELS_PER_CLASS * sum(one.labels > 0 for one in found.classes))


def _outlook(found: Evaluation) -> Outlook | None:
    """From the curve since about a quarter of the labels. None while it is too early."""
    labels, task, weights = len(found.training), found.pool.task, found.sample.weights
    if labels < _enough_labels(found) or len(weights) < FEWEST_HOLDOUT:
        return None
    late = {count: some for count, some in found.curve_predictions.items() if count > labels / 2**2.5}
    losses, scales = zip(*(task.losses(some, found.truth, weights) for some in late.values()), strict=True)
    rng = np.random.default_rng(found.pool.seed)
    return power_law(list(late), np.array(losses), np.array(scales), weights, rng) if len(late) > 2 else None


def power_law(
    counts: list[int], losses: Numbers, scales: Numbers, weights: Numbers, rng: np.random.Generator
) -> Outlook:
    """Fits error = a · labels^(−b). `losses` and `scales` have a row for each count."""
    both = np.vstack([losses, scales]) / scales.mean()
    means = np.vstack([np.average(both, axis=1, weights=weights), resampled(both, weights, rng)])
    # Half a mistake keeps the logarithm of a perfect score finite.
    errors = (means[:, : len(counts)] * len(weights) + 0.5) / (means[:, len(counts) :] * len(weights) + 1)
    slopes = np.polyfit(np.log(counts), np.log(errors).T, 1)[0]
    gains = errors[:, -1] * (1 - (1 + STEP / counts[-1]) ** np.minimum(slopes, 0))
    # The estimate cannot exceed the error that is left, though the bound allows for the half mistake.
    gain = min(gains[0], means[0, len(counts) - 1] / max(means[0, -1], 1e-12))
    return Outlook(counts[-1], float(errors[0, -1]), float(gain), float(np.percentile(gains[1:], 90)))


def labels_left(outlook: Outlook, target: float | None, tested: int) -> int:
    """Until the first of the two stops, if the error keeps to its power law."""
    for factor in np.geomspace(1.02, 100, 200).tolist():
        accuracy, later = 1 - outlook.error_at(factor, at_best=False), factor + STEP / outlook.labels
        kept = outlook.error_at(later, at_best=True) / outlook.error_at(factor, at_best=True)
        sample = factor * tested
        if target is not None and accuracy > target:
            needed = target * (1 - target) * (Z_TO_STOP / (accuracy - target)) ** 2
            sample = max(sample, min(factor * outlook.labels, needed))
            if sample >= needed:
                break
        elif (1 - accuracy) * (1 - kept) < SMALL_GAIN:
            break
    return roughly((factor - 1) * outlook.labels + sample - tested)
