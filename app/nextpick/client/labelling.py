"""What an annotation platform does: take the next items, and send their labels."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nextpick.client.connection import A, Connection, Id, given, id_list, pool_path
from nextpick.schemas.labels import CurrentLabel, LabelEvent, LabelsAccepted, Renames
from nextpick.schemas.queries import NextItems, Released, Renewed, Skipped, SkipsCleared, Unskipped
from nextpick.schemas.withdrawals import Restored, Withdrawal, Withdrawals


class LabellingCalls(Connection):
    def next(
        self,
        pool: str,
        annotator: str | None = None,
        limit: int = 1,
        *,
        wait: float = 0,
        min_version: int | None = None,
    ) -> NextItems:
        """Top the annotator's holdings up to `limit`. Without one, look and lease nothing.

        Waits up to `wait` seconds while a ranking is being computed. If that is a ranking of the snapshot
        `min_version`, the one before it is not served. By default the wait is for this client's last upload,
        and the old ranking is served if it runs out.
        """
        own = self._uploaded.pop(pool, None) if wait and min_version is None else None
        query = {"pool": pool, "annotator": annotator, "limit": limit}
        for found in self._polled(
            NextItems, "/queries/next", query | {"min_version": own or min_version}, wait
        ):
            if found.reason != "computing":
                return found
        return self._call(NextItems, "GET", "/queries/next", query=query) if own else found

    def skip(self, pool: str, annotator: str, ids: Iterable[Id], *, note: str | None = None) -> Skipped:
        """Give items back, and never be offered them again. The `note` is for the lead."""
        return self._on_leases(Skipped, "skip", pool, annotator, ids, note=note)

    def unskip(self, pool: str, annotator: str, ids: Iterable[Id]) -> Unskipped:
        """Take the annotator's skips back, and hold the items again."""
        return self._on_leases(Unskipped, "unskip", pool, annotator, ids)

    def clear_skips(self, pool: str, ids: Iterable[Id] | None = None) -> SkipsCleared:
        """Forget everybody's skips of these items, or of all. Retired items come back."""
        body = {"ids": None if ids is None else id_list(ids)}
        return self._call(SkipsCleared, "POST", pool_path(pool, "/skips/clear"), body)

    def release(self, pool: str, annotator: str, ids: Iterable[Id]) -> Released:
        """Give items back for anyone to take."""
        return self._on_leases(Released, "release", pool, annotator, ids)

    def renew(self, pool: str, annotator: str, ids: Iterable[Id]) -> Renewed:
        return self._on_leases(Renewed, "renew", pool, annotator, ids)

    def _on_leases(
        self, model: type[A], verb: str, pool: str, annotator: str, ids: Iterable[Id], **further: Any
    ) -> A:
        body = {"pool": pool, "annotator": annotator, "ids": id_list(ids)} | further
        return self._call(model, "POST", f"/queries/{verb}", body)

    def add_labels(
        self,
        pool: str,
        labels: Mapping[Any, Any] | Iterable[Mapping[str, Any]],
        annotator: str | None = None,
        *,
        own_only: bool | None = None,
        class_epoch: int | None = None,
    ) -> LabelsAccepted:
        """Up to 10,000, all or none: `{id: label}`, or entries with `id`, `label` and maybe `annotator`.

        A label replaces the one before it, and None retracts it. For a named annotator that is only their
        own, and a conflict goes to review, unless `own_only` is False. `class_epoch` is from `class_renames`.
        """
        if isinstance(labels, Mapping):
            labels = [{"id": item, "label": label} for item, label in labels.items()]
        entries = [{"annotator": annotator, **entry} for entry in labels]
        body = {"labels": entries, "own_only": own_only, "class_epoch": class_epoch}
        return self._call(LabelsAccepted, "POST", pool_path(pool, "/labels"), body)

    def withdraw(self, pool: str, annotator: str | None = None, *, snapshot: int | None = None) -> Withdrawal:
        """Take back every label of one annotator, or of the upload with that version."""
        body = given({"annotator": annotator, "snapshot": snapshot})
        return self._call(Withdrawal, "POST", pool_path(pool, "/withdrawals"), body)

    def undo_withdrawal(self, pool: str, number: int) -> Restored:
        return self._call(Restored, "POST", pool_path(pool, f"/withdrawals/{number:d}/undo"))

    def withdrawals(self, pool: str) -> Withdrawals:
        """The withdrawals so far, and the imports whose labels stand."""
        return self._call(Withdrawals, "GET", pool_path(pool, "/withdrawals"))

    def class_renames(self, pool: str, since: int = 0) -> Renames:
        """The classes with their epoch, and what became of the names of the epoch `since`."""
        return self._call(Renames, "GET", pool_path(pool, "/classes/renames"), query={"since": since})

    def labels(self, pool: str, *, holdout: bool = True) -> Iterator[CurrentLabel]:
        """Each labelled item's label as it stands. A training set must leave the `holdout` out."""
        found = self._pages(CurrentLabel, pool_path(pool, "/labels"), limit=2000)
        return (one for one in found if holdout or one.origin is None or one.origin.arm != "holdout")

    def label_history(
        self, pool: str, *, id: Id | None = None, annotator: str | None = None, after: int | None = None
    ) -> Iterator[LabelEvent]:
        """Every label, correction and retraction, oldest first. `after` is an event's `sequence`."""
        query = {"id": id, "annotator": annotator, "cursor": after, "limit": 2000}
        return self._pages(LabelEvent, pool_path(pool, "/labels/history"), **query)
