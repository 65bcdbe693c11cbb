"""The one evaluation behind the report, the goal `model` and a model's card."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from nextpick.schemas.reports import Baseline, ClassResult, CurvePoint, Estimate
from nextpick_engine.evaluation.estimates import Z, allowing_for, difference, proportion, ratio_score
from nextpick_engine.evaluation.holdout import FEWEST_ITEMS, Sample, holdout_sample
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.pool import Numbers, Rows
from nextpick_engine.tasks.base import Answers, Model, Task

GROWTH = 1.15
"""A new model is trained once the labels have grown by this factor, or by ten batches."""
TRICKLE = 0.05
"""Fewer new labels than this share of a model's own are not worth a version, even when they are the last."""
CURVE_POINTS = 7
WEAKEST = 3
# Fixed counts, so that each point of the curve is trained once.
_LADDER = [12, *(25 * 2**power for power in range(18))]


def score(task: Task, predicted: Answers, truth: Answers, weights: Numbers, z: float = Z) -> Estimate | None:
    losses, scales = task.losses(predicted, truth, weights)
    return ratio_score(losses, scales, weights, bounded=task.metric != "r_squared", z=z)


def needs_new_model(pool: PoolState) -> bool:
    due = min(GROWTH * pool.learned, pool.learned + 10 * pool.batch_size)
    return len(pool.training) >= due or not pool.items_left


def is_trickle(pool: PoolState) -> bool:
    """Whether the labels since the newest model are few, and bring no class that it lacks."""
    if len(pool.training) >= (1 + TRICKLE) * pool.learned:
        return False
    known, late = map(pool.task.class_counts, np.split(pool.answers[pool.training], [pool.learned]))
    return late.keys() <= known.keys()


def evaluate(pool: PoolState, *, all_labels: bool = False) -> "Evaluation":
    """Of the newest stored model, unless it has fallen behind. Nothing is trained until a figure is read."""
    is_behind = needs_new_model(pool) and not is_trickle(pool)
    count = len(pool.training) if all_labels or is_behind else pool.learned
    return Evaluation(pool, holdout_sample(pool), pool.training[:count])


@dataclass(frozen=True)
class Evaluation:
    pool: PoolState
    sample: Sample
    training: Rows
    stored: Model | None = None
    """An earlier version, in place of the model that `training` gives now."""

    @cached_property
    def model(self) -> Model:
        return self.stored or self.pool.fit(self.training)

    @cached_property
    def truth(self) -> Answers:
        return self.pool.answers[self.sample.rows]

    @cached_property
    def outside_line(self) -> Rows:
        """The training labels that can never be in the sample."""
        return self.training[~self.sample.line[self.training]]

    def predictions_from(self, rows: Rows) -> Answers:
        """For the sample, of a model that learns only from `rows`, which must be outside the line."""
        return self._with_chances_from(rows)[0]

    def _with_chances_from(self, rows: Rows) -> tuple[Answers, Numbers]:
        pool, tested = self.pool, self.sample.rows
        if pool.can_learn(rows):
            return pool.task.predict(pool.fit(rows), tested)
        return self._constant(pool.task.baseline(pool.answers[rows], np.ones(len(rows)))), np.ones(
            len(tested)
        )

    def _constant(self, answer: object) -> Answers:
        return np.full(len(self.truth), answer, self.pool.task.dtype)

    @property
    def predicted(self) -> Answers | None:
        return None if self.predictions is None else self.predictions[0]

    @cached_property
    def predictions(self) -> tuple[Answers, Numbers] | None:
        """For the sample, each with its chance of being wrong. None without a model and a sample.

        A model that has not seen them answers for items trained on.
        """
        pool, rows = self.pool, self.sample.rows
        if len(rows) < FEWEST_ITEMS or not len(self.outside_line) or not pool.can_learn(self.training):
            return None
        predicted, chances = pool.task.predict(self.model, rows)
        if (seen := np.isin(pool.copies[rows], pool.copies[self.training])).any():
            predicted[seen], chances[seen] = (own[seen] for own in self._with_chances_from(self.outside_line))
        return predicted, chances

    def estimate(self, predicted: Answers | None, z: float = Z) -> Estimate | None:
        if predicted is None:
            return None
        found = score(self.pool.task, predicted, self.truth, self.sample.weights, z)
        return found and allowing_for(found, self.sample.unseen)

    @cached_property
    def accuracy(self) -> Estimate | None:
        return self.estimate(self.predicted)

    @cached_property
    def _baseline_answers(self) -> Answers:
        return self._constant(self.pool.task.baseline(self.truth, self.sample.weights))

    @cached_property
    def baseline(self) -> Baseline | None:
        if (found := self.accuracy and self.estimate(self._baseline_answers)) is None:
            return None
        return Baseline(label=self.pool.task.decode(self._baseline_answers[0]), accuracy=found.value)

    @cached_property
    def beats_baseline(self) -> bool:
        """Whether the model is better than one fixed answer by more than chance."""
        task = self.pool.task
        if self.predicted is None or self.accuracy is None or self.baseline is None:
            return False
        if task.metric != "accuracy":
            return self.accuracy.low > self.baseline.accuracy
        ours, constant = (
            task.is_correct(one, self.truth) for one in (self.predicted, self._baseline_answers)
        )
        return difference(ours, constant, self.sample.weights).low > 0

    @cached_property
    def curve_predictions(self) -> dict[int, Answers]:
        """By the number of labels. All points are on the same items, and the last is the model's own."""
        if self.predicted is None:
            return {}
        rows = self.outside_line
        counts = [count for count in _LADDER if count < len(rows)][-CURVE_POINTS:]
        earlier = {count: self.predictions_from(rows[:count]) for count in counts}
        return earlier | {len(self.training): self.predicted}

    def curve(self, predictions: dict[int, Answers] | None = None) -> list[CurvePoint]:
        points = sorted((self.curve_predictions if predictions is None else predictions).items())
        return [CurvePoint(labels=n, accuracy=found) for n, some in points if (found := self.estimate(some))]

    @cached_property
    def classes(self) -> list[ClassResult]:
        task, truth = self.pool.task, self.truth
        found: dict[int, list[tuple[bool, float]]] = defaultdict(list)
        given: dict[int, list[tuple[bool, float]]] = defaultdict(list)
        confusions: dict[int, Counter[int]] = defaultdict(Counter)
        if self.predicted is not None:
            for ours, theirs, weight in zip(self.predicted, truth, self.sample.weights, strict=True):
                said, true = set(task.parts(ours)), set(task.parts(theirs))
                for part in said:
                    given[part[0]].append((part in true, weight))
                for part in true:
                    found[part[0]].append((part in said, weight))
                for part in true - said:
                    confusions[part[0]].update(other[0] for other in said - true if other[1:] == part[1:])
        trained, held = task.class_counts(self.pool.answers[self.training]), task.class_counts(truth)
        return [
            ClassResult(
                name=name,
                labels=trained[index],
                holdout=held[index],
                recall=_share(found[index]),
                precision=_share(given[index]),
                confused_with=next((task.classes[c] for c, _ in confusions[index].most_common(1)), None),
            )
            for index, name in enumerate(task.classes)
        ]

    @cached_property
    def missed_classes(self) -> list[ClassResult]:
        """Those in the holdout that have no label, or whose recall is below a half beyond chance.

        With many classes, some would seem so by bad luck, so each needs more evidence.
        """

        def is_missed(one: ClassResult) -> bool:
            if one.recall is None or one.recall.value >= 0.5:
                return False
            chance = special.bdtr(round(one.recall.value * one.holdout), one.holdout, 0.5)
            return not one.labels or bool(chance <= 1 / len(self.classes))

        return sorted(filter(is_missed, self.classes), key=_smoothed_recall)

    @cached_property
    def weakest_classes(self) -> list[ClassResult]:
        flawed = sorted((c for c in self.classes if c.recall and c.recall.value < 1), key=_smoothed_recall)
        return list({one.name: one for one in [*self.missed_classes, *flawed]}.values())[:WEAKEST]


def _share(outcomes: list[tuple[bool, float]]) -> Estimate | None:
    correct, weights = np.array(outcomes).reshape(-1, 2).T.copy()
    return proportion(correct > 0, weights)


def _smoothed_recall(one: ClassResult) -> float:
    """Laplace's, so that one miss of one item does not head the list."""
    return ((one.recall.value if one.recall else 0) * one.holdout + 1) / (one.holdout + 2)
