"""Applies a snapshot: stages it batch by batch where nobody reads, then makes it live in one transaction."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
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
from nextpick_server.api.snapshots import stored_rows
from nextpick_server.api.snapshots.column_plan import ColumnPlan
from nextpick_server.api.snapshots.file_labels import FileLabels
from nextpick_server.api.snapshots.held_labels import HeldLabels
from nextpick_server.api.snapshots.numbers import Numbers
from nextpick_server.api.snapshots.replacements import Replacements
from nextpick_server.api.snapshots.row_ids import RowIds
from nextpick_server.api.snapshots.staging import ItemStaging
from nextpick_server.api.snapshots.table_rows import TableRows
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict, Invalid
from nextpick_server.core.tables import snapshots
from nextpick_server.store import idempotency, item_states, leaks, models, pool_columns, ranking
from nextpick_server.store import pools as pool_store
from nextpick_server.store.idempotency import Receipt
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


class _Staging:
    def __init__(
        self, conn: Connection, writer: Writer, submission: Submission, labels: IO[str], first: Batch | None
    ) -> None:
        self.writer, self.submission = writer, submission
        self.file = FileLabels(writer.pool, first)
        self.pool = self.file.pool
        self.staging = ItemStaging(conn, self.pool)
        self.numbers = Numbers(conn, self.pool, submission.query.classes, submission.query.embedding_space)
        self.plan = ColumnPlan(conn, self.pool, submission.query)
        self.table = TableRows(self.pool, self.plan)
        self.replacements = Replacements(conn, self.pool, submission.query)
        self.ids = RowIds(writer, self.plan)
        if submission.uses is not None:
            self.plan.correct(conn, submission.uses)
        self.labels = HeldLabels(
            self.file, self.replacements, labels, correct=submission.query.correct_labels
        )
        self.warnings: dict[str, str] = {}
        """Each message with its notice's code."""
        self.items = 0
        self.some_labels: dict[int, Any] = {}
        """A sample by key, in which to look for columns that give the label away."""
        self.leaks: list[str] = []
        self.has_data = False

    def add(self, batch: Batch) -> None:
        with self.writer.step() as conn:
            self.plan.describe(conn, batch)
        batch = self.ids.assigned(self.plan.without_placeholders(batch, batch.headings))
        with self.writer.step() as conn:
            rows = self.staging.assign_rows(conn, batch.ids)
            batch = self.table.joined(conn, batch, rows)
            self.numbers.stage(conn, batch, rows)
            for encoded, own in self.table.encoded(batch, rows):
                self.numbers.stage(conn, encoded, own, self.plan.made_by)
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
            held = self.labels.hold(conn, batch, rows)
            if features(self.plan.after.columns):
                self.some_labels |= {e.key: e.label for e in held[:: 1 + len(held) // leaks.MOST_LABELS]}

    def _follow_columns(self) -> None:
        """The items that the snapshot has not brought follow a new description too."""
        plan, writer, uses = self.plan, self.writer, self.submission.uses or {}
        label = plan.new_label_column(uses)
        if plan.moves_cells or label:
            for batch, rows in stored_rows.rearranged(writer, plan, self.staging.unseen(), label):
                with writer.step() as conn:
                    batch = plan.without_placeholders(batch, [label or ""])
                    self._stage_items(conn, batch, rows, compared=False)
        if plan.refits:
            encoding = stored_rows.refitted(writer, plan, self.staging.row_count)
            # Beside a text these vectors only show that every cell can be read.
            for batch, rows in stored_rows.encoded(writer, encoding, self.staging.row_count):
                if not plan.is_embedded(plan.columns):
                    with writer.step() as conn:
                        self.numbers.stage(conn, batch, rows, {"table": encoding.to_json()})
        with writer.step() as conn:
            if plan.drops_vectors:
                self.numbers.drop_embeddings(conn)
            self.leaks = leaks.giving_label_away(conn, self.pool, plan.columns, self.some_labels)

    def commit(self) -> Snapshot:
        if self.plan.is_described:
            self._follow_columns()
        present, arrived, left = self.staging.membership(self.submission.query.mode == "replace")
        with self.writer.step() as conn:
            self.numbers.finish(conn, present, arrived)
        self.replacements.finish(self.writer)
        returned = np.flatnonzero(arrived[: self.pool.row_count]).tolist()
        departed = np.flatnonzero(left).tolist()
        if self.submission.query.dry_run:
            return self._summary(self.pool.version, int(arrived.sum()), len(departed), self.labels.held)
        self.staging.stage_moves(self.writer, returned, departed)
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
        if self.plan.columns != self.plan.before.columns:
            pool_columns.save(conn, pool, self.plan.columns)
        self.replacements.settle(conn, pool, self.submission.key_name)
        pool_store.save(
            conn, pool, version=pool.version + 1, row_count=self.staging.row_count, item_count=size
        )
        if members_moved:
            item_states.recount(conn, pool)
            ranking.follow_membership(conn, pool)
        # A column that became the label later may be the wrong one.
        provisional = bool(self.plan.after.later_labels)
        applied = self.labels.apply(conn, pool, self.submission.key_name, provisional=provisional)
        summary = self._summary(pool.version, added, removed, applied)
        counts = {"labelled_count": pool.labelled_count, "first_row": self.pool.row_count}
        conn.execute(snapshots.insert().values(pool_id=pool.id, version=pool.version, **counts))
        if self.submission.on_commit is not None:
            self.submission.on_commit(conn, summary)
        beside = [features_beside(one.columns) for one in (self.plan.before, self.plan.after)]
        embedding.follow(conn, pool, new_data=self.has_data or added > 0, new_columns=beside[0] != beside[1])
        is_outdated = self.plan.changes_inputs or (self.submission.uses and applied)
        if is_outdated and models.newest(conn, pool) is not None:
            TRAIN.enqueue(conn, pool, trigger="auto", seed=pool.settings.seed)
        auto_select.consider_unhurried(conn, pool)
        return summary

    def _summary(self, version: int, added: int, removed: int, applied: int) -> Snapshot:
        warnings = self.warnings | self.numbers.warnings | self.plan.warnings | self.file.warnings
        warnings |= dict.fromkeys(map(leaks.warning, self.leaks), "gives_label_away")
        if self.labels.differing:
            message = (
                f"The label differs from the pool's for {self.labels.differing:,} of the items, and was not "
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
            labels_ignored=self.labels.given - applied,
            labels_differing=self.labels.differing,
            warnings=list(warnings),
            notices=[Notice(code=code, message=message) for message, code in warnings.items()],
            columns=leaks.marked(self.plan.uses(), self.leaks),
        )

    def _adopt_classes(self, conn: Connection, pool: PoolRecord) -> None:
        named = self.numbers.classes or []
        if pool.class_epoch != self.pool.class_epoch and self.numbers.by_class:
            raise Conflict("pool_changed", "The pool's classes changed during the upload.", retry_after=1)
        known = set(pool.classes)
        if pool.settings.open_classes and pool.task.has_classes and not known.issuperset(named):
            ordered = known.issubset(named)
            classes = named if ordered else pool.classes + [name for name in named if name not in known]
            pool_store.set_classes(conn, pool, classes, ordered=ordered)
