"""How labelling is going, where the goal stands, and what to look at again."""

from collections.abc import Iterable, Mapping
from typing import Any

from nextpick.client.connection import Connection, Id, id_list, pool_path
from nextpick.schemas.goals import GoalStatus, Revoked
from nextpick.schemas.jobs import Job
from nextpick.schemas.labels import LabelsAccepted
from nextpick.schemas.maps import Map
from nextpick.schemas.reports import ClassCount, Report
from nextpick.schemas.review import Annotators, ReviewQueue
from nextpick.schemas.views import View


class InsightCalls(Connection):
    def report(self, pool: str, *, wait: float = 600) -> View[Report]:
        """Like `map` and `review`, it waits up to `wait` seconds for a result that is up to date."""
        return self._view(View[Report], pool_path(pool, "/report"), {}, wait)

    def goal(self, pool: str, *, wait: float = 600) -> GoalStatus:
        """Waits up to `wait` seconds for a job that is judging the goal."""
        first = None
        for status in self._polled(GoalStatus, pool_path(pool, "/goal"), {}, wait):
            first = first or status
            # While labels keep coming, there is always another such job.
            if not status.computing or status.decided_at != first.decided_at:
                break
        return status

    def revoke_machine_labels(self, pool: str) -> Revoked:
        """Their certificate goes too. A goal `finish` then needs a new audit."""
        return self._call(Revoked, "DELETE", pool_path(pool, "/machine-labels"))

    def map(self, pool: str, *, wait: float = 600) -> View[Map]:
        return self._view(View[Map], pool_path(pool, "/map"), {}, wait)

    def review(
        self, pool: str, *, reason: str | None = None, limit: int | None = None, wait: float = 600
    ) -> View[ReviewQueue]:
        """Disagreements between annotators, then likely mislabels."""
        return self._view(
            View[ReviewQueue], pool_path(pool, "/review"), {"reason": reason, "limit": limit}, wait
        )

    def settle(
        self,
        pool: str,
        decisions: Mapping[Any, Any],
        reviewer: str | None = None,
        *,
        own_only: bool | None = None,
    ) -> LabelsAccepted:
        """Give items under review their right label, as `{id: label}`. None reopens an item.

        A named reviewer never replaces or withdraws another's decision, unless `own_only` is False.
        """
        entries = [{"id": item, "label": label} for item, label in decisions.items()]
        body = {"decisions": entries, "reviewer": reviewer, "own_only": own_only}
        return self._call(LabelsAccepted, "POST", pool_path(pool, "/review"), body)

    def annotators(self, pool: str, *, wait: float = 60) -> Annotators:
        """Each one's pace, agreement and error rate. Waits for error rates that are out of date."""
        for found in self._polled(Annotators, pool_path(pool, "/annotators"), {}, wait):
            if not found.computing:
                break
        return found

    def class_counts(self, pool: str) -> list[ClassCount]:
        return list(self._pages(ClassCount, pool_path(pool, "/classes")))

    def start_similar(
        self,
        pool: str,
        ids: Iterable[Id] = (),
        limit: int = 20,
        *,
        offer: bool = False,
        texts: Iterable[str] = (),
    ) -> Job:
        """A job that finds unlabelled items like these. `offer` puts them at the front of the queue."""
        words = [texts] if isinstance(texts, str) else texts
        body = {"ids": id_list(ids), "texts": words, "limit": limit, "offer": offer}
        return self._call(Job, "POST", pool_path(pool, "/similar"), body)
