"""Which label an item's votes give it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection

from nextpick_engine.labels.votes import weigh
from nextpick_server.core.sql import json_text
from nextpick_server.store import reliabilities
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks.task import Label


@dataclass(frozen=True, slots=True)
class Vote:
    """A label that stands."""

    label: Label
    annotator: str | None
    event_id: int
    final: bool
    late: bool = False
    further: bool = False
    snapshot: int | None = None


class Consensus:
    """For one transaction. It reads the annotators' error rates only once votes have to be weighed."""

    def __init__(self, conn: Connection, pool: PoolRecord) -> None:
        self._conn, self._pool, self._experts = conn, pool, set(pool.settings.experts)

    @cached_property
    def _rates(self) -> Mapping[str, float]:
        return reliabilities.error_rates(self._conn, self._pool)

    def settling(self, some: Sequence[Vote]) -> list[Vote]:
        """A reviewer's decision, or else the newest answer of an expert."""
        return ([v for v in some if v.final] or [v for v in some if v.annotator in self._experts])[-1:]

    def counted(self, some: Sequence[Vote]) -> list[Vote]:
        """A late vote waits for review, unless every voter's error rate is known or the queue asked on."""
        if settling := self.settling(some):
            return settling
        late, in_time = [v for v in some if v.late], [v for v in some if not v.late]
        if not late or any(v.further for v in some) or all((v.annotator or "") in self._rates for v in some):
            return late + in_time
        return in_time or late[:1]

    def label(self, some: Sequence[Vote]) -> Label:
        counted = self.counted(some)
        labels = [vote.label for vote in counted]
        if all(label == labels[0] for label in labels):
            return labels[0]
        return self._pool.task.consensus(labels, self._rates_of(counted))

    def confidence(self, some: Sequence[Vote], label: Label) -> float | None:
        """The chance that the item's label is right, by its votes alone. Only classes are right or wrong."""
        if self.settling(some):
            return 1.0
        if not self._pool.task.chooses_classes:
            return None
        best, chance = weigh([json_text(v.label) for v in some], self._rates_of(some), [False] * len(some))
        return chance if best == json_text(label) else min(chance, 1 - chance)

    def _rates_of(self, some: Sequence[Vote]) -> list[float | None]:
        return [self._rates.get(vote.annotator or "") for vote in some]
