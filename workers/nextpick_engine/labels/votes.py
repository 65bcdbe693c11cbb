"""People's answers, and the rules that need no model: whose weigh more, and when an item is settled."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from nextpick_engine.pool import Mask, Numbers, Rows

T = TypeVar("T", bound=Hashable)

USUAL_ERROR = 0.05
"""Stands in for an error rate that is not known yet."""
WRONG_ANSWERS = 3
"""About so many answers share the slips on one item."""
FAR_WORSE = 0.1
"""An annotator is reliable unless their error rate exceeds the lowest by this much."""
MOST_ANSWERS = 5
"""Nobody is asked about an item that has so many."""


@dataclass(frozen=True)
class Votes:
    """The first three have an entry for each answer, the oldest first. The others have one for each name."""

    rows: Rows
    annotators: Rows
    """Indexes into `names`."""
    answers: NDArray[Any]
    names: Sequence[str]
    experts: Mask
    error_rates: Numbers
    """As last estimated, or NaN."""
    final: Mask | None = None
    """For each answer: it is a reviewer's decision."""

    @classmethod
    def of_one(cls, rows: Rows, answers: NDArray[Any]) -> Self:
        """One answer for each row, from someone with no name."""
        return cls(rows, np.zeros_like(rows), answers, [""], np.zeros(1, bool), np.full(1, np.nan))

    def about(self, wanted: Mask) -> Self:
        """Only those on the `wanted` rows."""
        return self._only(wanted[self.rows])

    def _only(self, own: Mask) -> Self:
        entries = {name: getattr(self, name)[own] for name in ("rows", "annotators", "answers")}
        return replace(self, **entries, final=None if self.final is None else self.final[own])

    @cached_property
    def independent(self) -> Self:
        """Where several people have answered, each one's newest answer. They may only repeat a slip."""
        pairs = self.rows * len(self.names) + self.annotators
        newest = np.zeros(len(pairs), bool)
        newest[len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1]] = True
        named = np.array([bool(name) for name in self.names], bool)[self.annotators]
        alone = np.bincount(self.rows, newest & named)[self.rows] < 2
        return self._only(newest | alone | self.decisive)

    @cached_property
    def decisive(self) -> Mask:
        """For each answer: it settles its item."""
        return np.asarray(self.experts[self.annotators] | (self.final is not None and self.final))

    @cached_property
    def reliable(self) -> Mask:
        rates = np.nan_to_num(self.error_rates, nan=USUAL_ERROR)
        lowest = min(self.error_rates[~np.isnan(self.error_rates)], default=USUAL_ERROR)
        return np.asarray(self.experts | (rates <= lowest + FAR_WORSE))

    @cached_property
    def expert_names(self) -> tuple[str, ...]:
        return tuple(sorted(name for name, is_one in zip(self.names, self.experts, strict=True) if is_one))

    @cached_property
    def preferred(self) -> tuple[str, ...]:
        """Who should get a hard item. Empty if anyone will do."""
        if self.experts.any() or self.reliable.all():
            return self.expert_names
        return tuple(name for name, is_one in zip(self.names, self.reliable, strict=True) if is_one)

    def counts(self, size: int) -> Rows:
        return np.bincount(self.rows, minlength=size)

    def settled(self, labels: NDArray[Any], guessed: Mask | None = None) -> Mask:
        """By row: whether its label needs no further answer to count as the reference.

        Where there are experts, it takes one's answer. Otherwise it takes a majority of at least two, where
        an unreliable annotator counts half. One answer is enough if a model `guessed` the same without it.
        """
        size = len(labels)
        decided = np.bincount(self.rows, self.decisive, size) > 0
        if self.experts.any():
            return decided
        votes, counts = self.independent, self.counts(size)
        weights = np.where(self.reliable, 1, 0.5)[votes.annotators]
        support = np.bincount(votes.rows, weights * (votes.answers == labels[votes.rows]), size)
        against = np.bincount(votes.rows, weights, size) - support
        nobody_left = (counts > votes.counts(size)) | (counts >= MOST_ANSWERS)
        confirmed = guessed is not None and guessed & (support >= 1) & (against == 0)
        majority = (support >= 1.5) & (support > against)
        return np.asarray(decided | confirmed | majority | nobody_left)


def weigh(
    answers: Sequence[T], error_rates: Sequence[float | None], experts: Sequence[bool]
) -> tuple[T, float]:
    """One item's label and the chance that it is right, from its votes, the oldest first.

    The newest answer of an expert stands. Otherwise each vote weighs the logarithm of its odds.
    """
    if by_experts := [answer for answer, is_expert in zip(answers, experts, strict=True) if is_expert]:
        return by_experts[-1], 1.0
    scores: dict[T, float] = defaultdict(float)
    for answer, rate in zip(reversed(answers), reversed(error_rates), strict=True):
        error = min(0.7, max(0.005, USUAL_ERROR if rate is None else rate))
        scores[answer] += math.log(WRONG_ANSWERS * (1 - error) / error)
    best = max(scores, key=scores.__getitem__)
    others = [0.0] * max(0, 1 + WRONG_ANSWERS - len(scores))
    return best, 1 / sum(math.exp(score - scores[best]) for score in [*scores.values(), *others])
