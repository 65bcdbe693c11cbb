"""Applies a snapshot: stages it batch by batch where nobody reads, then makes it live in one transaction."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.formats.batch import Batch
from nextpick.formats.options import option
from nextpick.schemas.columns import features, features_beside
from nextpick.schemas.notices import Notice
from nextpick.schemas.snapshots import Snapshot, SnapshotQuery
from nextpick_server.api.labels.intake import add_classes
from nextpick_server.api.snapshots import stored_rows
from nextpick_server.api.snapshots.file_labels import FileLabels
from nextpick_server.api.snapshots.numbers import Numbers
from nextpick_server.api.snapshots.replacements import Replacements
from nextpick_server.api.snapshots.row_ids import RowIds
from nextpick_server.api.snapshots.staging import ItemStaging
from nextpick_server.api.snapshots.table_rows import TableRows
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict, Invalid
from nextpick_server.core.sql import slices
from nextpick_server.core.tables import snapshots
from nextpick_server.store import (
    idempotency,
    item_states,
    label_history,
    label_writer,
    leaks,
    models,
    pool_columns,
    ranking,
)
from nextpick_server.store import items as item_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.idempotency import Receipt
from nextpick_server.store.label_rules import Entry
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.snapshot_writer import Writer, exclusive_writer
from nextpick_server.work import auto_select
from nextpick_server.work.embedding import runs as embedding
from nextpick_server.work.training import TRAIN


@dataclass(frozen=True)
class Submission:
    pool: str | int
    query: SnapshotQuery
    key_name: str | None
    scratch: Path
    receipt: Receipt | None = None
    on_commit: Callable[[Connection, Snapshot], None] | None = None
    uses: Mapping[str, str] | None = None
    """A correction of the pool's columns, which needs no items."""


def apply(db: Database, submission: Submission, batches: Iterator[Batch]) -> Snapshot:
    # A reader may go through a whole file before its first batch, and the writer's lease is short.
    first = next(batches, None)
    if first is None and submission.query.mode == "replace":
        detail = "A `replace` snapshot with no items would empty the pool. To do that, delete the pool."
        raise Invalid("empty_snapshot", detail, field="items")
    with (
        exclusive_writer(db, submission.pool) as writer,
        tempfile.TemporaryFile("w+", dir=submission.scratch) as labels,
    ):
        with writer.step() as conn:
            if earlier := idempotency.earlier_answer(conn, submission.receipt, Snapshot):
                return earlier
            staging = _Staging(conn, writer, submission, labels, first)
        for batch in chain(() if first is None else (first,), batches):
            staging.add(batch)
        return staging.commit()


def _train_again(conn: Connection, pool: PoolRecord) -> None:
    if models.newest(conn, pool) is not None:
        TRAIN.enqueue(conn, pool, trigger="auto", seed=pool.settings.seed)


def _correct_imported_votes(conn: Connection, pool: PoolRecord, decisions: list[Entry]) -> None:
    """A decision leaves the votes standing, but that of an earlier file is what it corrects."""
    standing = label_history.standing_votes(conn, [entry.key for entry in decisions]) if decisions else {}
    if votes := [
        replace(entry, final=False)
        for entry in decisions
        if any(vote.snapshot is not None and not vote.final for vote in standing[entry.key])
    ]:
        label_writer.record(conn, pool, votes, "snapshot")


class _Staging:
    def __init__(
        self, conn: Connection, writer: Writer, submission: Submission, labels: IO[str], first: Batch | None
    ) -> None:
        self.writer, self.submission = writer, submission
        self.file = FileLabels(writer.pool, first)
        self.pool = self.file.pool
        self.staging = ItemStaging(conn, self.pool)
        self.numbers = Numbers(conn, self.pool, submission.query.classes, submission.query.embedding_space)
        self.table = TableRows(conn, self.pool, submission.query)
        self.replacements = Replacements(conn, self.pool, submission.query)
        self.ids = RowIds(writer, self.table)
        if submission.uses is not None:
            self.table.correct(conn, submission.uses)
        self.warnings: dict[str, str] = {}
        """Each with its code."""
        self.labels = labels
        """Waiting for the commit, a line for each batch."""
        self.items = self.labels_given = self.labels_differing = 0
        self.some_labels: dict[int, Any] = {}
        self.leaks: list[str] = []
        self.has_data = False

    def add(self, batch: Batch) -> None:
        with self.writer.step() as conn:
            self.table.describe(conn, batch)
        batch = self.ids.assigned(self.table.without_marks(batch, batch.headings))
        with self.writer.step() as conn:
            rows = self.staging.assign_rows(conn, batch.ids)
            batch = self.table.joined(conn, batch, rows)
            self.numbers.stage(conn, batch, rows)
            for encoded, own in self.table.encoded(batch, rows):
                self.numbers.stage(conn, encoded, own, self.table.made_by)
            self._stage_items(conn, batch, rows, compared=True)
        self.items += len(batch.ids)
        self.warnings |= dict.fromkeys(batch.warnings, "file_remark")

    def _stage_items(
        self, conn: Connection, batch: Batch, rows: NDArray[np.int64], *, compared: bool
    ) -> None:
        if batch.metadata is not None:
            for field, values in self.table.metadata_facts(conn, batch.metadata).items():
                self.staging.stage_facts(conn, field, rows, values)
        if batch.data is not None:
            rewritten = self.staging.stage_facts(conn, "data", rows, batch.data)
            self.replacements.compare(conn, rewritten - self.table.only_moved if compared else set())
            self.has_data = True
        if batch.labels is not None:
            self._hold_labels(conn, batch, rows)

    def _follow_columns(self) -> None:
        """The items that the snapshot has not brought follow a new description too."""
        table, writer, uses = self.table, self.writer, self.submission.uses or {}
        label = table.new_label_column(uses)
        if table.moves_cells or label:
            for batch, rows in stored_rows.rearranged(writer, table, self.staging.unseen(), label):
                with writer.step() as conn:
                    batch = table.without_marks(batch, [label or ""])
                    self._stage_items(conn, batch, rows, compared=False)
        if table.refits:
            encoding = stored_rows.refitted(writer, table, self.staging.row_count)
            # Beside a text these vectors only show that every cell can be read.
            for batch, rows in stored_rows.encoded(writer, encoding, self.staging.row_count):
                if not table.is_embedded(table.columns):
                    with writer.step() as conn:
                        self.numbers.stage(conn, batch, rows, {"table": encoding.to_json()})
        with writer.step() as conn:
            if table.drops_vectors:
                self.numbers.drop_embeddings(conn)
            self.leaks = leaks.giving_label_away(conn, self.pool, table.columns, self.some_labels)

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
        had_one = label_history.with_history(conn, given) - self.replacements.relabelled
        states = item_states.load(conn, had_one) if had_one else {}
        differing = self.file.differing(given, {key: one.label for key, one in states.items() if one.votes})
        if not self.submission.query.correct_labels:
            self.labels_differing += len(differing)
            differing = set()
        for key in had_one - differing:
            del given[key]
        data = (
            item_store.facts(conn, "data", pool.version + 1, given.keys()) if pool.task.check_against else {}
        )
        entries = self.file.read(given, data)
        self.labels.write(json.dumps([(e.key, e.id, e.label, e.key in differing) for e in entries]) + "\n")
        if features(self.table.after.columns):
            self.some_labels |= {e.key: e.label for e in entries[:: 1 + len(entries) // leaks.MOST_LABELS]}

    def commit(self) -> Snapshot:
        if self.table.is_described:
            self._follow_columns()
        present, arrived, left = self.staging.membership(self.submission.query.mode == "replace")
        with self.writer.step() as conn:
            self.numbers.finish(conn, present, arrived)
        self.replacements.finish(self.writer)
        returned = np.flatnonzero(arrived[: self.pool.row_count]).tolist()
        departed = np.flatnonzero(left).tolist()
        if self.submission.query.dry_run:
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
                conn, self.submission.receipt, Snapshot, lambda conn: self._go_live(conn, *counts)
            )

    def _go_live(
        self, conn: Connection, size: int, added: int, removed: int, members_moved: bool
    ) -> Snapshot:
        pool = pool_store.get(conn, self.pool.id, lock=True)
        self.file.settle(conn, pool)
        self._adopt_classes(conn, pool)
        if self.table.columns != self.table.before.columns:
            pool_columns.save(conn, pool, self.table.columns)
        self.replacements.settle(conn, pool, self.submission.key_name)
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
        if self.submission.on_commit is not None:
            self.submission.on_commit(conn, summary)
        beside = [features_beside(one.columns) for one in (self.table.before, self.table.after)]
        embedding.follow(conn, pool, new_data=self.has_data or added > 0, new_columns=beside[0] != beside[1])
        if self.table.changes_inputs or (self.submission.uses and summary.labels_applied):
            _train_again(conn, pool)
        auto_select.consider_unhurried(conn, pool)
        return summary

    def _summary(self, version: int, added: int, removed: int, applied: int) -> Snapshot:
        warnings = self.warnings | self.numbers.warnings | self.table.warnings | self.file.warnings
        warnings |= dict.fromkeys(map(leaks.warning, self.leaks), "gives_label_away")
        if self.labels_differing:
            message = (
                f"The label differs from the pool's for {self.labels_differing:,} of the items, and was not "
                f"applied. To apply such labels, set {option('correct_labels')}."
            )
            warnings[message] = "labels_differ"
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
            labels_differing=self.labels_differing,
            warnings=list(warnings),
            notices=[Notice(code=code, message=message) for message, code in warnings.items()],
            columns=leaks.marked(self.table.uses(), self.leaks),
        )

    def _adopt_classes(self, conn: Connection, pool: PoolRecord) -> None:
        named = self.numbers.classes or []
        classes_moved = pool.class_epoch != self.pool.class_epoch
        if pool.settings.task != self.pool.settings.task or (classes_moved and self.numbers.by_class):
            raise Conflict(
                "pool_changed", "The pool's task or classes changed during the upload.", retry_after=1
            )
        known = set(pool.classes)
        if pool.settings.open_classes and pool.task.has_classes and not known.issuperset(named):
            ordered = known.issubset(named)
            classes = named if ordered else pool.classes + [name for name in named if name not in known]
            pool_store.set_classes(conn, pool, classes, ordered=ordered)

    def _apply_labels(self, conn: Connection, pool: PoolRecord) -> int:
        applied = 0
        self.labels.seek(0)
        for line in self.labels:
            held, key_name = json.loads(line), self.submission.key_name
            # Among several votes, a correction stands only as a decision.
            decides = pool.settings.labels_per_item > 1
            entries = [
                Entry(key, item, label, final=corrects and decides, key_name=key_name)
                for key, item, label, corrects in held
            ]
            if pool.label_version > self.pool.label_version + applied:
                # Annotators have been at work during the upload, and their labels come first.
                taken = label_history.with_history(conn, [entry.key for entry in entries])
                taken -= self.replacements.relabelled | {key for key, *_, corrects in held if corrects}
                entries = [entry for entry in entries if entry.key not in taken]
            # A column that became the label later may be the wrong one, and then its classes go with it.
            add_classes(conn, pool, entries, provisional=bool(self.table.after.later_labels))
            _correct_imported_votes(conn, pool, [entry for entry in entries if entry.final])
            applied += sum(one.recorded for one in label_writer.record(conn, pool, entries, "snapshot"))
        return applied
