"""The goal `model`: label until the holdout shows the accuracy asked for, or more labels stop paying."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nextpick.schemas.goal_figures import AccuracyPoint, Interval, ModelFigures, Verdict
from nextpick.schemas.goal_settings import ModelGoal
from nextpick_engine.pool import Rows
from nextpick_worker.jobs.goals.situation import Decision, Model, Situation, counted, likeliest, roughly
from nextpick_worker.jobs.reports import stopping
from nextpick_worker.jobs.reports.intervals import Marks, proportion

Z = 2.33
"""One-sided 99%. The holdout is looked at after every batch, so each look must be strict."""
FEWEST_TESTED = 30
TOLERATED_GAPS = 0.02
"""The share of the tested items that annotators may still hold. They count as wrong meanwhile."""
GROWTH = 1.15
"""The model is trained and tested again once the labels have grown by this factor or by ten batches, or the
holdout has doubled."""
MEASURING_SHARE = 0.5


@dataclass(frozen=True)
class Memory:
    verdict: dict[str, Any] | None = None
    goal: dict[str, Any] | None = None
    labels: int = 0
    """Training and holdout, at the last test."""
    trained: int = 0
    tested: int = 0
    gaps: list[int] = field(default_factory=list)
    """The places among the tested that had no label."""
    digest: str = ""
    holdout_share: float | None = None
    curve: list[dict[str, Any]] = field(default_factory=list)


def decide(goal: ModelGoal, situation: Situation) -> Decision:
    memory, sample, ending = Memory(**situation.memory), _sample(situation), None
    labels = int((situation.answers >= 0).sum())
    left = int((situation.wanted & situation.embedded).sum())
    if memory.verdict and memory.goal == goal.model_dump() and memory.digest == _digest(situation, memory):
        last = Verdict.model_validate(memory.verdict)
        if last.state == "reached" and last.model and not (left and last.model.stopped_by == "no_items"):
            if labels == memory.labels:
                return Decision(last, [], memory=vars(memory))
            ending = last.model
        due = min(GROWTH * memory.labels, memory.labels + 10 * situation.batch_size)
        has_grown = labels >= due or len(sample) >= max(FEWEST_TESTED, 2 * memory.tested)
        if last.state == "working" and left and labels >= memory.labels and not has_grown:
            return Decision(
                _counted_down(last, labels - memory.labels), None, None, memory.holdout_share, vars(memory)
            )
    decision = _judge(goal, situation, sample, memory, left, ending)
    figures = decision.verdict.model
    memory = Memory(
        verdict=decision.verdict.model_dump(),
        goal=goal.model_dump(),
        labels=labels,
        trained=len(situation.training),
        tested=len(sample),
        gaps=np.flatnonzero(situation.answers[sample] < 0).tolist(),
        holdout_share=decision.holdout_share,
        curve=[point.model_dump() for point in figures.curve] if figures else [],
    )
    return replace(decision, memory=vars(replace(memory, digest=_digest(situation, memory))))


def _counted_down(verdict: Verdict, labels: int) -> Verdict:
    left = verdict.labels_left and roughly(max(1, verdict.labels_left - labels))
    return verdict.model_copy(update={"labels_left": left})


def _sample(situation: Situation) -> Rows:
    """The longest start of the holdout's line that has next to no gaps. Any start is a uniform sample."""
    line = situation.holdout_order
    gaps = np.cumsum(situation.wanted[line])
    whole = (gaps <= TOLERATED_GAPS * np.arange(1, len(line) + 1)) & ~situation.wanted[line]
    return line[: np.flatnonzero(whole).max(initial=-1) + 1]


def _digest(situation: Situation, memory: Memory) -> str:
    """Of what the last test rested on. Further labels leave it as it is."""
    tested = situation.holdout_order[: memory.tested]
    tested = tested[~np.isin(np.arange(len(tested)), memory.gaps)]
    rows = np.append(tested, situation.training[: memory.trained])
    sizes = [int((situation.population & situation.embedded).sum()), int(situation.vectors_coming)]
    numbers = np.concatenate([sizes, rows, situation.answers[rows]])
    return hashlib.sha256(numbers.tobytes() + repr(situation.classes).encode()).hexdigest()


def _judge(
    goal: ModelGoal,
    situation: Situation,
    sample: Rows,
    memory: Memory,
    left: int,
    ending: ModelFigures | None,
) -> Decision:
    """`ending` is how the goal was reached before the last labels came."""
    training, tested = situation.training, sample[situation.complete[sample]]
    figures = ModelFigures(
        training_labels=len(training),
        holdout_labels=len(tested),
        accuracy=None,
        curve=[
            point for point in map(AccuracyPoint.model_validate, memory.curve) if point.labels < len(training)
        ],
        expected_gain=None,
        stopped_by=None,
    )
    if not (situation.population & situation.embedded).any():
        message = "Waiting for the items' vectors. A model needs texts, images, features or embeddings."
        return Decision(Verdict(phase="waiting", message=message, model=figures))
    ended = not left and not situation.vectors_coming
    if len(np.unique(situation.answers[training])) < 2:
        message = "There is no model yet: it needs labels of two classes outside the holdout."
        return Decision(Verdict(phase="waiting" if ended else "training", message=message, model=figures))

    model = situation.learn(training)
    marks = _marks(model, situation, tested)
    if estimate := proportion(marks):
        figures.accuracy = Interval(**estimate.model_dump())
        figures.curve.append(AccuracyPoint(labels=len(training), accuracy=figures.accuracy))
    # A skipped item may well be one that the model gets wrong.
    at_least = marks.sum() / max(1, len(sample))
    above = goal.accuracy is not None and at_least > goal.accuracy
    is_shown = goal.accuracy is not None and len(sample) >= _sample_to_show(at_least, goal.accuracy)
    can_measure = bool(situation.wanted[situation.holdout_order].any())
    # As after new items, whose draws cut the sample short.
    drawn = np.setdiff1d(situation.holdout_order, training)
    lagging = can_measure and situation.complete[drawn].sum() > 2 * len(sample) + FEWEST_TESTED
    outlook = None
    if situation.vectors_coming or (lagging and not ending):
        pass
    elif is_shown:
        figures.stopped_by = "accuracy"
    elif ended:
        figures.stopped_by = "no_items"
    elif ending and not _is_refuted(goal, ending, figures):
        # Labels that come in late go into the model, and do not call the annotators back.
        figures.stopped_by, figures.expected_gain = ending.stopped_by, ending.expected_gain
    elif outlook := _outlook(situation, tested, marks):
        figures.expected_gain = outlook.gain.expected
        hopeful = goal.accuracy is not None and 1 - outlook.error_at(2, hopeful=True) > goal.accuracy
        if outlook.gain.at_most < stopping.SMALL_GAIN and not (hopeful and can_measure):
            figures.stopped_by = "plateau"
    if figures.stopped_by:
        message = _ending(goal, figures, is_shown=is_shown)
        if unknown := np.setdiff1d(np.arange(len(situation.classes)), situation.answers[training]).tolist():
            names = ", ".join(repr(situation.classes[index]) for index in unknown[:3])
            message += f" It has had no label for {len(unknown):,} of the classes, such as {names}."
        verdict = Verdict(state="reached", phase="done", message=message, labels_left=0, model=figures)
        return Decision(verdict, [], model=model)

    measuring = lagging or (above and can_measure)
    to_go = outlook and roughly(min(left, _labels_left(goal, outlook, len(sample))))
    doing = "More of the holdout is being labelled." if measuring else "Training goes on."
    message = f"{_accuracy(figures)} {doing}"
    verdict = Verdict(
        phase="measuring" if measuring else "training", message=message, labels_left=to_go, model=figures
    )
    return Decision(verdict, holdout_share=MEASURING_SHARE if measuring else None)


def _marks(model: Model, situation: Situation, tested: Rows) -> Marks:
    """Whether each answer is right. A model that has not seen them answers for the items trained on.

    Those were labelled before the pool had a holdout. Without them the sample would lack the hard items.
    """
    guesses, seen = likeliest(model, tested, len(situation.classes))[0], np.isin(tested, situation.training)
    if seen.any():
        guesses[seen] = -1
        others = _training_without(situation, tested)
        if len(np.unique(situation.answers[others])) > 1:
            guesses[seen] = likeliest(situation.learn(others), tested[seen], len(situation.classes))[0]
    marks: Marks = guesses == situation.answers[tested]
    return marks


def _training_without(situation: Situation, tested: Rows) -> Rows:
    return situation.training[~np.isin(situation.training, tested)]


def _is_refuted(goal: ModelGoal, ending: ModelFigures, figures: ModelFigures) -> bool:
    at_most = figures.accuracy.high if figures.accuracy else 0
    return ending.stopped_by == "accuracy" and at_most < (goal.accuracy or 0)


def _sample_to_show(accuracy: float, target: float) -> float:
    """The size from which the score test finds that accuracy to be above the target."""
    if accuracy <= target:
        return math.inf
    return max(FEWEST_TESTED, target * (1 - target) * (Z / (accuracy - target)) ** 2)


@dataclass(frozen=True)
class Outlook:
    """The power law through the model's error now."""

    labels: int
    error: float
    gain: stopping.Gain

    def error_at(self, factor: float, *, hopeful: bool) -> float:
        """With so many times the labels."""
        kept = max(1e-9, 1 - (self.gain.at_most if hopeful else self.gain.expected) / self.error)
        return float(self.error * kept ** (math.log(factor) / math.log1p(stopping.STEP / self.labels)))


def _outlook(situation: Situation, tested: Rows, marks: Marks) -> Outlook | None:
    """From models trained on the first quarter and half of the labels. None while it is too early."""
    training, truth = _training_without(situation, tested), situation.answers[tested]
    seen = np.unique(situation.answers[training])
    enough = max(stopping.FEWEST_LABELS, stopping.FEWEST_LABELS_PER_CLASS * len(seen))
    if len(training) < enough or len(tested) < stopping.FEWEST_HOLDOUT:
        return None
    if np.isin(truth, seen).mean() < 1 - TOLERATED_GAPS:
        return None
    counts = [math.ceil(len(training) / 4), len(training) // 2, len(training)]
    if len(np.unique(situation.answers[training[: counts[0]]])) < 2:
        return None
    earlier = [
        likeliest(situation.learn(training[:count]), tested, len(situation.classes))[0] == truth
        for count in counts[:-1]
    ]
    gain = stopping.expected_gain(counts, np.array([*earlier, marks]), np.random.default_rng(situation.seed))
    if gain is None:
        return None
    return Outlook(len(training), float((~marks).sum() + 0.5) / (len(marks) + 1), gain)


def _labels_left(goal: ModelGoal, outlook: Outlook, tested: int) -> float:
    """Until the first of the two stops, if the error keeps to its power law."""
    for factor in np.geomspace(1.02, 100, 200).tolist():
        accuracy, later = 1 - outlook.error_at(factor, hopeful=False), factor + stopping.STEP / outlook.labels
        hoped = outlook.error_at(factor, hopeful=True)
        above = goal.accuracy is not None and accuracy > goal.accuracy
        sample = factor * tested
        if goal.accuracy is not None and above:
            sample = max(sample, min(factor * outlook.labels, _sample_to_show(accuracy, goal.accuracy)))
            if sample >= _sample_to_show(accuracy, goal.accuracy):
                break
        elif (1 - accuracy) * (1 - outlook.error_at(later, hopeful=True) / hoped) < stopping.SMALL_GAIN:
            break
    return float((factor - 1) * outlook.labels + sample - tested)


def _accuracy(figures: ModelFigures) -> str:
    trained = f"The model has learned from {counted(figures.training_labels, 'label')}"
    if (found := figures.accuracy) is None:
        return f"{trained}. It is tested once the holdout's first items have labels."
    return (
        f"{trained}. Its accuracy is {found.value:.1%} ({found.low:.1%} to {found.high:.1%}) "
        f"on a holdout of {figures.holdout_labels:,}."
    )


def _ending(goal: ModelGoal, figures: ModelFigures, *, is_shown: bool) -> str:
    target = f"{100 * (goal.accuracy or 0):g}%"
    if figures.stopped_by == "accuracy":
        shown = "is shown" if is_shown else "was shown before the last labels came"
        return f"An accuracy of at least {target} {shown}. {_accuracy(figures)}"
    why = "No item is left to label."
    if figures.stopped_by == "plateau":
        points = 100 * (figures.expected_gain or 0)
        why = (
            f"More labels have stopped paying: the next {stopping.STEP} would add about {points:.2f} points."
        )
    missed = "" if goal.accuracy is None else f" The accuracy of {target} has not been shown."
    return f"{why}{missed} {_accuracy(figures)}"
