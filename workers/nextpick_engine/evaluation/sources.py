"""How accurate each source of answers is, which of two is better, and the share of each class in the pool."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from nextpick.schemas.reports import ClassShare, Estimate, SourceComparison, SourceResult
from nextpick_engine.evaluation.copies import one_copy_of
from nextpick_engine.evaluation.pool_means import pool_mean
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.evaluation.random_samples import Draws
from nextpick_engine.pool import Floats, Mask, Numbers, Rows
from nextpick_engine.tasks.base import NO_ANSWER, Answers

MOST_COMPARED = 8
"""The sources with the most answers are compared in pairs, and narrow the intervals."""
_NONE = 0


@dataclass(frozen=True)
class Source:
    """One source's answers. Each array has an entry for each row of the pool."""

    name: str
    asked: Mask
    answers: Answers
    """`NO_ANSWER` where it was not asked, or answered with something that is no label."""
    confidences: Floats
    may_know: Mask
    """It may have been trained on their labels."""


class Survey:
    def __init__(
        self,
        pool: PoolState,
        samples: Sequence[Draws],
        sources: Sequence[Source],
        model: Source | None = None,
    ) -> None:
        """`model` only narrows the intervals."""
        self.pool, self._samples, self._codes = pool, samples, dict[Any, int]({NO_ANSWER: _NONE})
        self._sources = [replace(one, answers=self._coded(one.answers)) for one in sources]
        self._largest = sorted(self._sources, key=lambda one: -one.asked.sum())[:MOST_COMPARED]
        self._helpers = self._largest + (
            [replace(model, answers=self._coded(model.answers))] if model else []
        )
        self._labels, copy = self._coded(pool.answers), one_copy_of(pool.complete, pool.copies)[pool.copies]
        self._known, self._truth = copy >= 0, np.where(pool.complete, self._labels, self._labels[copy])

    def _coded(self, answers: Answers) -> Rows:
        """A number for each distinct answer, so that sets of classes compare as fast as classes do."""
        return np.array([self._codes.setdefault(one, len(self._codes)) for one in answers.tolist()], np.int64)

    def _blind_samples(self, *judged: Source) -> list[Draws]:
        return [
            sample
            for sample in self._samples
            if not any((one.may_know & sample.drawn).any() for one in judged)
        ]

    def _mean(
        self, value_if: Callable[[Rows], Any], among: Mask, *judged: Source, lowest: float = 0
    ) -> Estimate | None:
        """`value_if` gives each row's value if those answers are the labels. So any source predicts it."""
        middle = (1 + lowest) / 2 if judged else 0
        predictors = [
            np.where(one.answers != _NONE, one.confidences * (value_if(one.answers) - middle), 0)
            for one in self._helpers
        ]
        samples = []
        for sample in self._blind_samples(*judged):
            # A source that knows some labels predicts those items better than it does the draws.
            fair = [not (one.may_know & sample.is_random).any() for one in self._helpers]
            samples.append((sample, [one for one, is_fair in zip(predictors, fair, strict=True) if is_fair]))
        return pool_mean(
            1.0 * value_if(self._truth), self._known, among & self.pool.population, samples, lowest
        )

    def results(self) -> list[SourceResult]:
        return [self._result(source) for source in self._sources]

    def _result(self, source: Source) -> SourceResult:
        pool, checked = self.pool, source.asked & self.pool.labelled
        drawn = np.logical_or.reduce([checked & False, *(one.drawn for one in self._blind_samples(source))])
        return SourceResult(
            source=source.name,
            suggestions=int(source.asked.sum()),
            errors=int((source.asked & (source.answers == _NONE)).sum()),
            holdout=int((checked & pool.held_out).sum()),
            sampled=int((checked & drawn).sum()),
            accuracy=self._mean(lambda labels: _is_right(source, labels), source.asked, source),
            labelled=int(checked.sum()),
            agreement=float(_is_right(source, self._labels)[checked].mean()) if checked.any() else None,
        )

    def comparisons(self) -> list[SourceComparison]:
        return [found for pair in combinations(self._largest, 2) if (found := self._compare(*pair))]

    def _compare(self, first: Source, second: Source) -> SourceComparison | None:
        """Only the items on which they differ can tell, and the share of those is known."""

        def lead_if(labels: Rows) -> Numbers:
            return _is_right(first, labels) - _is_right(second, labels)

        shared = first.asked & second.asked & self.pool.population
        differing = shared & (first.answers != second.answers)
        lead = self._mean(lead_if, differing, first, second, lowest=-1)
        if lead is None and self._mean(lead_if, shared, first, second, lowest=-1) is None:
            return None
        share = differing.sum() / shared.sum()
        lead = Estimate(**{name: share * one for name, one in lead or Estimate(value=0, low=-1, high=1)})
        if lead.value < 0:
            first, second, lead = second, first, Estimate(value=-lead.value, low=-lead.high, high=-lead.low)
        return SourceComparison(
            source=first.name,
            other=second.name,
            items=int(shared.sum()),
            advantage=lead,
            verdict="better" if lead.low > 0 else "unclear",
        )

    def class_shares(self) -> list[ClassShare]:
        """Empty without a random sample, unless every item has its label."""
        pool, shares = self.pool, []
        known, size = pool.population & self._known, int(pool.population.sum())
        if not known.any():
            return []
        table = np.zeros((len(self._codes), len(pool.task.classes)), bool)
        for answer, code in list(self._codes.items())[1:]:
            table[code, [part[0] for part in pool.task.parts(answer)]] = True
        for index in range(len(pool.task.classes)):
            least, open_share = table[self._truth[known], index].sum() / size, 1 - known.sum() / size
            exact = Estimate(value=least, low=least, high=least)
            if (share := self._mean(table[:, index].take, pool.population) if open_share else exact) is None:
                return []
            shares.append(_within(share, least, least + open_share))
        if pool.task.has_one_class:
            shares = _adding_up(shares)
        return [
            ClassShare(class_=name, share=one) for name, one in zip(pool.task.classes, shares, strict=True)
        ]


def _is_right(source: Source, labels: Rows) -> Numbers:
    return np.asarray((source.answers == labels) & (source.answers != _NONE), np.float64)


def _adding_up(shares: Sequence[Estimate]) -> list[Estimate]:
    """To 1. Each value goes the same part of the way to its interval's end, so the surest move least."""
    values, lows, highs = np.array([(one.value, one.low, one.high) for one in shares]).T
    missing = 1 - values.sum()
    room = highs - values if missing > 0 else values - lows
    if room.sum() > 0:
        values = values + missing * room / room.sum()
    return [
        Estimate(value=value, low=min(low, value), high=max(high, value))
        for value, low, high in zip(values, lows, highs, strict=True)
    ]


def _within(estimate: Estimate, least: float, most: float) -> Estimate:
    return Estimate(**{name: min(most, max(least, figure)) for name, figure in estimate})
