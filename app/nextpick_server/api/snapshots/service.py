"""Applies a snapshot: stages it batch by batch where nobody reads, then makes it live in one transaction."""

import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.formats.batch import Batch
from nextpick.schemas.snapshots import Snapshot, SnapshotQuery
from nextpick_server.api.labels.intake import new_classes
from nextpick_server.api.snapshots.columns import Columns
from nextpick_server.api.snapshots.file_labels import FileLabels
from nextpick_server.api.snapshots.replacements import Replacements
from nextpick_server.api.snapshots.staging import ItemStaging
from nextpick_server.api.snapshots.table_rows import TableRows
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict, Invalid
from nextpick_server.core.sql import slices
from nextpick_server.core.tables import snapshots
from nextpick_server.store import idempotency, item_states, label_history, label_writer, ranking
from nextpick_server.store import items as item_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.idempotency import Receipt
from nextpick_server.store.label_rules import Entry
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.snapshot_writer import Writer, exclusive_writer
from nextpick_server.work import auto_select
from nextpick_server.work.embedding import runs as embedding


@dataclass(frozen=True)
class Order:
    pool: str | int
    query: SnapshotQuery
    key_name: str | None
    scratch: Path
    receipt: Receipt | None = None
    on_commit: Callable[[Connection, Snapshot], None] | None = None


def apply(db: Database, order: Order, batches: Iterator[Batch]) -> Snapshot:
    # A reader may go through a whole file before its first batch, and the writer's lease is short.
    first = next(batches, None)
    if first is None and order.query.mode == "replace":
        detail = "A `replace` snapshot with no items would empty the pool. To do that, delete the pool."
        raise Invalid("empty_snapshot", detail, field="items")
    with (
        exclusive_writer(db, order.pool) as writer,
        tempfile.TemporaryFile("w+", dir=order.scratch) as labels,
    ):
        with writer.step() as conn:
            if earlier := idempotency.earlier_answer(conn, order.receipt, Snapshot):
                return earlier
            staging = _Staging(conn, writer, order, labels, first)
        for batch in chain(() if first is None else (first,), batches):
            staging.add(batch)
        return staging.commit()


class _Staging:
    def __init__(
        self, conn: Connection, writer: Writer, order: Order, labels: IO[str], first: Batch | None
    ) -> None:
        self.writer, self.order = writer, order
        self.file = FileLabels(writer.pool, first)
        self.pool = self.file.pool
        self.staging = ItemStaging(conn, self.pool)
        self.columns = Columns(conn, self.pool, order.query.classes, order.query.embedding_space)
        self.table = TableRows(conn, self.pool, order.query)
        self.replacements = Replacements(conn, self.pool, order.query)
        self.warnings: dict[str, None] = {}
        self.labels = labels
        """Waiting for the commit, a line for each batch."""
        self.items = self.labels_given = 0
        self.has_data = False

    def add(self, batch: Batch) -> None:
        with self.writer.step() as conn:
            rows = self.staging.assign_rows(conn, batch.ids)
            batch = self.table.joined(conn, batch, rows)
            self.columns.stage(conn, batch, rows)
            for encoded, own in self.table.encoded(batch, rows):
                self.columns.stage(conn, encoded, own, self.table.made_by)
            if batch.metadata is not None:
                self.staging.stage_facts(conn, "metadata", rows, batch.metadata)
            if batch.data is not None:
                self.replacements.compare(conn, self.staging.stage_facts(conn, "data", rows, batch.data))
            if batch.labels is not None:
                self._hold_labels(conn, batch, rows)
        self.items += len(batch.ids)
        self.warnings |= dict.fromkeys(batch.warnings)
        self.has_data |= batch.data is not None

    def _hold_labels(self, conn: Connection, batch: Batch, rows: NDArray[np.int64]) -> None:
        pool = self.pool
        given = {
            pool.first_key + row: (item, label)
            for row, item, label in zip(rows.tolist(), batch.ids, batch.labels or (), strict=True)
            if row >= 0 and label is not None
        }
        if not self.file.has_a_place():
            return
        self.labels_given += len(given)
        # An old snapshot may name classes that are gone by now, so what is left alone is not checked.
        had_one = label_history.with_history(conn, given)
        for key in had_one - self.replacements.relabelled:
            del given[key]
        data = (
            item_store.facts(conn, "data", pool.version + 1, given.keys()) if pool.task.check_against else {}
        )
        entries = self.file.read(given, data)
        self.labels.write(json.dumps([(entry.key, entry.id, entry.label) for entry in entries]) + "\n")

    def commit(self) -> Snapshot:
        present, arrived, left = self.staging.membership(self.order.query.mode == "replace")
        with self.writer.step() as conn:
            self.columns.finish(conn, present, arrived)
        self.replacements.finish(self.writer)
        returned = np.flatnonzero(arrived[: self.pool.row_count]).tolist()
        departed = np.flatnonzero(left).tolist()
        if self.order.query.dry_run:
            self.labels.seek(0)
            labels = sum(len(json.loads(line)) for line in self.labels)
            return self._summary(self.pool.version, int(arrived.sum()), len(departed), labels)
        for stage, rows in (
            (self.staging.stage_returns, returned),
            (self.staging.stage_departures, departed),
        ):
            for some in slices(rows, 50_000):
                with self.writer.step() as conn:
                    stage(conn, some)
        counts = int(present.sum()), int(arrived.sum()), len(departed), bool(returned or departed)
        with self.writer.last_step() as conn:
            return idempotency.once(
                conn, self.order.receipt, Snapshot, lambda conn: self._go_live(conn, *counts)
            )

    def _go_live(
        self, conn: Connection, size: int, added: int, removed: int, members_moved: bool
    ) -> Snapshot:
        pool = pool_store.get(conn, self.pool.id, lock=True)
        self.file.settle(conn, pool)
        self._adopt_classes(conn, pool)
        self.replacements.settle(conn, pool, self.order.key_name)
        pool_store.save(
            conn, pool, version=pool.version + 1, row_count=self.staging.row_count, item_count=size
        )
        if members_moved:
            item_states.recount(conn, pool)
            ranking.follow_membership(conn, pool)
        summary = self._summary(pool.version, added, removed, self._apply_labels(conn, pool))
        conn.execute(
            snapshots.insert().values(
                pool_id=pool.id,
                version=pool.version,
                labelled_count=pool.labelled_count,
                first_row=self.pool.row_count,
            )
        )
        if self.order.on_commit is not None:
            self.order.on_commit(conn, summary)
        embedding.follow(conn, pool, new_data=self.has_data or added > 0)
        auto_select.consider_unhurried(conn, pool)
        return summary

    def _summary(self, version: int, added: int, removed: int, applied: int) -> Snapshot:
        return Snapshot(
            version=version,
            items=self.items,
            added=added,
            updated=self.items - added - self.staging.erased,
            removed=removed,
            erased=self.staging.erased,
            relabelled=len(self.replacements.relabelled),
            labels_applied=applied,
            labels_ignored=self.labels_given - applied,
            warnings=[*self.warnings, *self.columns.warnings, *self.table.warnings, *self.file.warnings],
            columns=self.table.uses(),
        )

    def _adopt_classes(self, conn: Connection, pool: PoolRecord) -> None:
        named = self.columns.classes or []
        classes_moved = pool.class_epoch != self.pool.class_epoch
        if pool.settings.task != self.pool.settings.task or (classes_moved and self.columns.by_class):
            raise Conflict(
                "pool_changed", "The pool's task or classes changed during the upload.", retry_after=1
            )
        known = set(pool.classes)
        if pool.settings.open_classes and pool.settings.task != "regression" and not known.issuperset(named):
            ordered = known.issubset(named)
            classes = named if ordered else pool.classes + [name for name in named if name not in known]
            pool_store.set_classes(conn, pool, classes, ordered=ordered)

    def _apply_labels(self, conn: Connection, pool: PoolRecord) -> int:
        applied = 0
        self.labels.seek(0)
        for line in self.labels:
            entries = [
                Entry(key, item, label, key_name=self.order.key_name) for key, item, label in json.loads(line)
            ]
            if pool.label_version > self.pool.label_version + applied:
                # Annotators have been at work during the upload, and their labels come first.
                taken = label_history.with_history(conn, [entry.key for entry in entries])
                taken -= self.replacements.relabelled
                entries = [entry for entry in entries if entry.key not in taken]
            pool_store.learn_classes(conn, pool, new_classes(pool, entries))
            applied += sum(one.recorded for one in label_writer.record(conn, pool, entries, "snapshot"))
        return applied
