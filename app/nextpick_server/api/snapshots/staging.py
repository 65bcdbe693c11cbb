"""Gives a snapshot's items their rows, and stages their data and their membership of the pool."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick_server.core.errors import Invalid, TooLarge, invalid_item
from nextpick_server.core.sql import NOT_UNIQUE, among, bulk_insert, json_text, slices
from nextpick_server.core.tables import item_facts, items
from nextpick_server.store import items as item_store
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.snapshot_writer import Writer

MAX_ROWS = 50_000_000
_ROWS_PER_STEP = 50_000


def _repeated(item: str) -> Invalid:
    return invalid_item("repeated_item", item, "id", "it is in the snapshot twice.")


class ItemStaging:
    def __init__(self, conn: Connection, pool: PoolRecord) -> None:
        self.pool = pool
        self.row_count = pool.row_count
        self.erased = 0
        self._last: tuple[Sequence[Any], list[str | None]] = (), []
        self._was_present = item_store.present(conn, pool)
        self._seen = np.zeros(pool.row_count, bool)

    def assign_rows(self, conn: Connection, ids: Sequence[str]) -> NDArray[np.int64]:
        """Each item's row, or -1 for one that has been erased."""
        pool = self.pool
        # A first snapshot saves the lookup, since the index finds an id that it repeats.
        known = item_store.find_keys(conn, pool.id, ids) if pool.row_count else {}
        erased = item_store.erased_among(conn, pool.id, (item for item in ids if item not in known))
        rows = np.array([known.get(item, pool.first_key - 1) for item in ids], np.int64) - pool.first_key
        self._refuse_repeats(ids, rows)
        self._seen[rows[rows >= 0]] = True
        new = [index for index, item in enumerate(ids) if item not in known and item not in erased]
        if self.row_count + len(new) > MAX_ROWS:
            raise TooLarge("limit_exceeded", f"A pool can have at most {MAX_ROWS:,} items.")
        rows[new] = np.arange(self.row_count, self.row_count + len(new))
        added = ((key, pool.id, ids[index]) for key, index in enumerate(new, pool.first_key + self.row_count))
        try:
            with conn.begin_nested():
                bulk_insert(conn, items, ("key", "pool_id", "id"), added)
        except NOT_UNIQUE:
            raise _repeated(min(item_store.find_keys(conn, pool.id, ids))) from None
        self.row_count += len(new)
        self.erased += len(erased)
        return rows

    def _refuse_repeats(self, ids: Sequence[str], rows: NDArray[np.int64]) -> None:
        # A row past the pool's last was added by an earlier batch of this snapshot.
        repeated = rows >= self.pool.row_count
        older = (rows >= 0) & ~repeated
        repeated[older] = self._seen[rows[older]]
        if len(set(ids)) < len(ids):
            last = {item: index for index, item in enumerate(ids)}
            repeated |= [last[item] != index for index, item in enumerate(ids)]
        if repeated.any():
            raise _repeated(ids[int(repeated.argmax())])

    def stage_facts(
        self, conn: Connection, field: str, rows: NDArray[np.int64], values: Sequence[Any]
    ) -> set[int]:
        """Returns the items that had another value.

        Platforms send whole pools again and again, so only what differs is written.
        """
        pool = self.pool
        # A table's row is its `data` and its `metadata`, and is written out once.
        same = len(values) == len(self._last[0]) and all(map(operator.is_, values, self._last[0]))
        self._last = values, self._last[1] if same else list(map(json_text, values))
        given = {
            pool.first_key + row: text
            for row, text in zip(rows.tolist(), self._last[1], strict=True)
            if row >= 0 and text is not None
        }
        lengths = item_store.fact_lengths(
            conn, field, pool.version, [key for key in given if key < pool.first_key + pool.row_count]
        )
        # What a batch replaces may be far bigger than the batch.
        alike = [key for key, length in lengths.items() if length == len(given[key] or "")]
        old = item_store.fact_texts(conn, field, pool.version, alike)
        changed = {key: text for key, text in given.items() if old.get(key) != text}
        self._end_facts(conn, field, ended := changed.keys() & lengths.keys())
        staged = ((field, key, pool.version + 1, text) for key, text in changed.items())
        bulk_insert(conn, item_facts, ("field", "key", "since", "value"), staged)
        return ended

    def membership(self, replace: bool) -> tuple[NDArray[np.bool_], NDArray[np.bool_], NDArray[np.bool_]]:
        """By row: in the pool after the snapshot, arriving with it, and leaving with it."""
        new_rows = self.row_count - self.pool.row_count
        before = np.pad(self._was_present, (0, new_rows))
        sent = np.pad(self._seen, (0, new_rows), constant_values=True)
        after = sent if replace else sent | before
        return after, after & ~before, before & ~after

    def unseen(self) -> list[int]:
        """The pool's rows that the snapshot has not brought."""
        rows: list[int] = np.flatnonzero(~self._seen).tolist()
        return rows

    def stage_moves(self, writer: Writer, returned: Sequence[int], departed: Sequence[int]) -> None:
        """Of the rows that come back into the pool, and of those that leave it."""
        first, version = self.pool.first_key, self.pool.version + 1
        for some in slices(returned, _ROWS_PER_STEP):
            with writer.step() as conn:
                self._end_facts(conn, "absent", [first + row for row in some])
        for some in slices(departed, _ROWS_PER_STEP):
            with writer.step() as conn:
                absences = (("absent", first + row, version) for row in some)
                bulk_insert(conn, item_facts, ("field", "key", "since"), absences)

    def _end_facts(self, conn: Connection, field: str, keys: Iterable[int]) -> None:
        if keys := list(keys):
            current = (item_facts.c.field == field) & item_facts.c.until.is_(None)
            update = item_facts.update().where(current, among(item_facts.c.key, keys))
            conn.execute(update.values(until=self.pool.version + 1))
