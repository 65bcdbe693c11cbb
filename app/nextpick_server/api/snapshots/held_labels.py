"""A snapshot's labels. They wait in a file until the commit, since labels cannot be staged."""

import json
from dataclasses import replace
from typing import IO

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.formats.batch import Batch
from nextpick_server.api.labels.intake import add_classes
from nextpick_server.api.snapshots.file_labels import FileLabels
from nextpick_server.api.snapshots.replacements import Replacements
from nextpick_server.store import item_states, label_history, label_writer
from nextpick_server.store import items as item_store
from nextpick_server.store.label_rules import Entry
from nextpick_server.store.pools import PoolRecord


class HeldLabels:
    def __init__(
        self, file: FileLabels, replacements: Replacements, store: IO[str], *, correct: bool
    ) -> None:
        """With `correct`, a label that differs from the pool's takes its place."""
        self._file, self._replacements, self._correct = file, replacements, correct
        self._store = store
        """A line of JSON for each batch."""
        self.given = self.held = self.differing = 0

    def hold(self, conn: Connection, batch: Batch, rows: NDArray[np.int64]) -> list[Entry]:
        pool = self._file.pool
        if not self._file.has_a_place():
            return []
        given = {
            pool.first_key + row: (item, label)
            for row, item, label in zip(rows.tolist(), batch.ids, batch.labels or (), strict=True)
            if row >= 0 and label is not None
        }
        self.given += len(given)
        # An old snapshot may name classes that are gone by now, so what is left alone is not checked.
        had_one = label_history.with_history(conn, given) - self._replacements.relabelled
        states = item_states.load(conn, had_one) if had_one else {}
        differing = self._file.differing(given, {key: one.label for key, one in states.items() if one.votes})
        if not self._correct:
            self.differing += len(differing)
            differing = set()
        for key in had_one - differing:
            del given[key]
        checked = given.keys() if pool.task.check_against else ()
        entries = self._file.read(given, item_store.facts(conn, "data", pool.version + 1, checked))
        self._store.write(json.dumps([(e.key, e.id, e.label, e.key in differing) for e in entries]) + "\n")
        self.held += len(entries)
        return entries

    def apply(self, conn: Connection, pool: PoolRecord, key_name: str | None, *, provisional: bool) -> int:
        """Gives how many were recorded. With `provisional`, their new classes go again if they do."""
        # Among several votes, a correction stands only as a decision.
        decides, applied = pool.settings.labels_per_item > 1, 0
        self._store.seek(0)
        for held in map(json.loads, self._store):
            entries = [
                Entry(key, item, label, final=corrects and decides, key_name=key_name)
                for key, item, label, corrects in held
            ]
            if pool.label_version > self._file.pool.label_version + applied:
                # Annotators have been at work during the upload, and their labels come first.
                taken = label_history.with_history(conn, [entry.key for entry in entries])
                taken -= self._replacements.relabelled | {key for key, *_, corrects in held if corrects}
                entries = [entry for entry in entries if entry.key not in taken]
            add_classes(conn, pool, entries, provisional=provisional)
            _correct_imported_votes(conn, pool, [entry for entry in entries if entry.final])
            applied += sum(one.recorded for one in label_writer.record(conn, pool, entries, "snapshot"))
        return applied


def _correct_imported_votes(conn: Connection, pool: PoolRecord, decisions: list[Entry]) -> None:
    """A decision leaves the votes standing, but that of an earlier file is what it corrects."""
    current = label_history.current_votes(conn, [entry.key for entry in decisions]) if decisions else {}
    if votes := [
        replace(entry, final=False)
        for entry in decisions
        if any(vote.snapshot is not None and not vote.final for vote in current[entry.key])
    ]:
        label_writer.record(conn, pool, votes, "snapshot")
