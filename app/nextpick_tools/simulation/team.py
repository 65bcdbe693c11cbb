"""Simulated annotators, who answer from the true labels and slip now and then."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nextpick_engine.goals.base import Offer
from nextpick_engine.labels.assessment import Assessment
from nextpick_engine.labels.votes import WRONG_ANSWERS, Votes, weigh
from nextpick_engine.pool import Floats, Rows
from nextpick_engine.tasks.base import Answers, Task
from nextpick_tools.simulation.errors import SimulationError


@dataclass(frozen=True)
class Annotator:
    slips: float = 0
    """The share of items that get another class than the true one."""
    repeats: bool = True
    """Asked again, they give the same answer."""
    confuses: Mapping[int, int] = field(default_factory=dict)
    """Classes that they always take for another."""
    is_expert: bool = False
    joins_at: float = 0
    """The number of answers before which they take no item."""


def parse_team(text: str) -> list[Annotator]:
    """Such as `0.03,0.2,expert`: the share of items on which each annotator slips."""
    members = []
    for part in map(str.strip, text.split(",")):
        try:
            member = Annotator(is_expert=True) if part == "expert" else Annotator(float(part))
        except ValueError:
            member = None
        if member is None or not 0 <= member.slips <= 1:
            raise SimulationError(f"--team takes shares from 0 to 1 and the word expert, but not {part!r}.")
        members.append(member)
    # Asking again would show nothing of someone who works alone and repeats every slip.
    return members if len(members) > 1 else [replace(members[0], repeats=False)]


def nearest_classes(vectors: Floats, labels: Rows, class_count: int) -> Rows:
    """For each class, the few others whose centres lie nearest."""
    centres = np.zeros((class_count, vectors.shape[1]))
    np.add.at(centres, labels, vectors)
    centres /= np.bincount(labels, minlength=class_count).clip(1)[:, None]
    distances = (centres**2).sum(1) - 2 * centres @ centres.T
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, : min(WRONG_ANSWERS, class_count - 1)]


class Team:
    """Takes offers in turn, by the queue's rules, and keeps the votes and each item's label."""

    def __init__(
        self, members: Sequence[Annotator], task: Task, truth: Answers, slips_to: Rows | None, seed: int
    ) -> None:
        self.members, self._task, self._truth, self._slips_to = members, task, truth, slips_to
        self.labels = task.unanswered(len(truth))
        self.given: list[tuple[int, int, Any]] = []
        """Row, annotator and answer."""
        self._by_row: dict[int, list[tuple[int, Any]]] = defaultdict(list)
        self._rates = np.full(len(members), np.nan)
        self._rng = np.random.default_rng([seed, 1])

    @property
    def votes(self) -> Votes:
        rows, people = (np.array([vote[n] for vote in self.given], np.int64) for n in range(2))
        answers: Answers = np.fromiter((vote[2] for vote in self.given), self._task.dtype, len(self.given))
        experts = np.array([one.is_expert for one in self.members])
        return Votes(rows, people, answers, list(map(str, range(len(experts)))), experts, self._rates)

    def believe(self, assessment: Assessment) -> None:
        self._rates, self.labels[assessment.rows] = assessment.error_rates, assessment.answers

    def answer(self, offer: Offer) -> None:
        present = [at for at, one in enumerate(self.members) if one.joins_at <= len(self.given)]
        if offer.experts_only:
            present = [at for at in present if self.members[at].is_expert] or present
        earlier = dict(self._by_row[offer.row])
        fresh = [at for at in present if at not in earlier] or present
        chosen = [at for at in fresh if str(at) in offer.prefer] or fresh
        who = chosen[self._rng.integers(len(chosen))]
        member, true = self.members[who], self._truth[offer.row]
        if who in earlier and member.repeats:
            answer = earlier[who]
        elif member.slips and self._slips_to is not None and self._rng.random() < member.slips:
            answer = int(self._rng.choice(self._slips_to[true]))
        else:
            answer = member.confuses.get(true, true)
        self.record(offer.row, who, answer)

    def record(self, row: int, who: int, answer: Any) -> None:
        self.given.append((row, who, answer))
        self._by_row[row].append((who, answer))
        people, answers = zip(*self._by_row[row], strict=True)
        rates = [None if np.isnan(self._rates[at]) else float(self._rates[at]) for at in people]
        self.labels[row] = weigh(answers, rates, [self.members[at].is_expert for at in people])[0]
