"""How reliable each annotator is, and how sure each label."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.schemas.reports import Estimate
from nextpick_engine.labels import posterior
from nextpick_engine.labels.sources import Source
from nextpick_engine.labels.votes import Votes
from nextpick_engine.pool import Numbers, Rows

FEWEST_LABELS = 20
WIDEST_INTERVAL = 0.4
"""An annotator with fewer labels or a wider interval has no estimate."""
TEMPERING = 0.4
"""A vote counts for so much in an interval, which allows for the prior being fitted to the same votes."""
CONFUSIONS, EXAMPLES = 3, 5
_RATES = np.sin(np.linspace(0, np.pi / 2, 202)[1:-1]) ** 2
"""Equally likely under Jeffreys's prior."""
_MOST_VOTES = 5000


@dataclass(frozen=True)
class Confusion:
    said: Any
    meant: Any
    """What the items most likely are."""
    count: int
    rows: list[int]
    """The clearest examples."""


@dataclass(frozen=True)
class Reliability:
    name: str
    labels: int
    error_rate: Estimate | None
    confusions: list[Confusion]


@dataclass(frozen=True)
class Assessment:
    """`rows` are those with a vote, ascending. `answers` and `confidences` have an entry for each."""

    votes: Votes
    fitted: posterior.Posterior

    @property
    def rows(self) -> Rows:
        return self.fitted.rows

    @cached_property
    def _columns(self) -> Rows:
        return np.asarray(self.fitted.chances[:, : self.fitted.voted].argmax(1))

    @cached_property
    def answers(self) -> NDArray[Any]:
        """Each row's most probable answer among those that people gave."""
        return self.fitted.candidates.answers[np.arange(len(self.rows)), self._columns]

    @cached_property
    def confidences(self) -> Numbers:
        return self.fitted.chances[np.arange(len(self.rows)), self._columns]

    def error_probabilities(self, labels: NDArray[Any]) -> Numbers:
        """By row of the pool: the chance that its entry of `labels` is wrong, or 0 if it has no vote."""
        same, errors = self.fitted.candidates.answers == labels[self.rows, None], np.zeros(len(labels))
        errors[self.rows] = 1 - (self.fitted.chances[:, :-1] * same).sum(1)
        return errors.clip(0, 1)

    @cached_property
    def error_rates(self) -> Numbers:
        """By annotator, and NaN for one who has no estimate."""
        return np.array([one.error_rate.value if one.error_rate else np.nan for one in self.reliability])

    @cached_property
    def reliability(self) -> list[Reliability]:
        found = []
        for index, name in enumerate(self.votes.names):
            own = np.flatnonzero(self.votes.annotators == index)
            rate = _interval(self.fitted.slips[own], float(self.fitted.error_rates[index]))
            found.append(Reliability(name, len(own), rate, self._confusions(own)))
        return found

    def _confusions(self, own: Rows) -> list[Confusion]:
        fitted, found = self.fitted, defaultdict(list)
        own = own[fitted.slips[own] > 0.5]
        own = own[np.argsort(-fitted.slips[own], kind="stable")]
        items = fitted.items[own]
        meant = fitted.candidates.answers[items, fitted.chances[items, :-1].argmax(1)]
        for said, true, row in zip(self.votes.answers[own].tolist(), meant.tolist(), items, strict=True):
            if said != true:
                found[said, true].append(int(self.rows[row]))
        commonest = sorted(found.items(), key=lambda entry: -len(entry[1]))[:CONFUSIONS]
        return [Confusion(said, true, len(rows), rows[:EXAMPLES]) for (said, true), rows in commonest]


def assess(votes: Votes, sources: Sequence[Source], answer_count: int) -> Assessment:
    """`answer_count` is how many answers an item could have."""
    votes = votes.independent
    return Assessment(votes, posterior.fit(votes, [one for one in sources if len(one.rows)], answer_count))


def _interval(slips: Numbers, rate: float) -> Estimate | None:
    """A 95% credible interval. A vote that nothing bears out or contradicts leaves it as wide as it was."""
    if len(slips) < FEWEST_LABELS:
        return None
    some = slips[:: 1 + len(slips) // _MOST_VOTES, None]
    logs = TEMPERING * np.log(some * _RATES / rate + (1 - some) * (1 - _RATES) / (1 - rate)).sum(0)
    mass = np.cumsum(np.exp(logs - logs.max()))
    low, high = _RATES[np.searchsorted(mass, [0.025 * mass[-1], 0.975 * mass[-1]])].tolist()
    if high - low > WIDEST_INTERVAL:
        return None
    return Estimate(value=rate, low=0.0 if slips.sum() < 1 else min(low, rate), high=max(high, rate))
