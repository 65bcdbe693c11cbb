"""Applies the parameter `changed` to the items that a snapshot brings back as something else.

Old and new are compared only where something hangs on an item, so that a large upload costs no more.
"""

from collections.abc import Collection, Iterator

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.formats.encoding import Encoding
from nextpick.schemas.snapshots import SnapshotQuery
from nextpick_server.api.snapshots import likeness
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import among, slices
from nextpick_server.core.tables import item_states, label_events, leases, skips, suggestions
from nextpick_server.store import item_states as states
from nextpick_server.store import items as item_store
from nextpick_server.store import label_writer, layers, machine_labels, ranking
from nextpick_server.store import skips as skip_store
from nextpick_server.store.label_rules import Entry
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.snapshot_writer import Writer

_NAMED = 100
_BACKGROUND_ITEMS = 100
_BACKGROUND_CHARACTERS = 2**18


class Replacements:
    def __init__(self, conn: Connection, pool: PoolRecord, query: SnapshotQuery) -> None:
        """`pool` is as it was before the snapshot, whose version is being staged."""
        self._pool, self._query = pool, query
        self._space = layers.embedding(conn, pool)
        self._encoding = Encoding.of_space(self._space.meta) if self._space else None
        self._background: likeness.Background | None = None
        self._unchecked: set[int] = set()
        """Items whose data differs, and that would have to be compared if they got a label now."""
        self._replaced: set[int] = set()
        self._labelled: set[int] = set()
        """Those of the replaced that have a label or are held."""

    @property
    def relabelled(self) -> set[int]:
        return self._labelled if self._query.changed == "relabel" else set()

    def compare(self, conn: Connection, rewritten: set[int]) -> None:
        """For a batch's items that had `data`, once their new one is staged."""
        if rewritten and self._query.changed != "keep_labels":
            self._unchecked |= rewritten
            self._check(conn, self._pool, rewritten)

    def finish(self, writer: Writer) -> None:
        """Once everything is staged."""
        space = self._space
        has_only_vectors = space and not space.meta.get("table", {}).get("rows_kept", True)
        if space and has_only_vectors and self._query.changed != "keep_labels":
            for keys in slices(list(_other_vectors(writer, space))):
                self._replaced.update(keys)
                with writer.step() as conn:
                    self._check(conn, self._pool, keys)
        if self._replaced:
            with writer.step() as conn:
                self._refuse(conn)

    def settle(self, conn: Connection, pool: PoolRecord, key_name: str | None) -> None:
        """`pool` is locked, and still at the version before the snapshot."""
        if not self._unchecked and not self._replaced:
            return
        # Annotators have been at work meanwhile.
        event = label_events.c
        touched = sa.union(
            sa.select(event.key).where(event.pool_id == pool.id, event.since > self._pool.label_version),
            sa.select(leases.c.key).where(pool.owns(leases.c.key), ranking.LIVE),
        )
        late = [k for k in conn.scalars(touched) if k in self._unchecked or k in self._replaced]
        self._check(conn, pool, late)
        self._refuse(conn)
        for keys in slices(sorted(self._replaced)):
            ends = [Entry(key, "", None, key_name=key_name) for key in keys if key in self._labelled]
            ranking.withdraw(conn, [entry.key for entry in ends])
            conn.execute(suggestions.delete().where(among(suggestions.c.key, keys)))
            label_writer.record(conn, pool, ends, "snapshot")
            skip_store.bring_back(conn, pool, skip_store.forget(conn, among(skips.c.key, keys)))

    def _check(self, conn: Connection, pool: PoolRecord, keys: Collection[int]) -> None:
        labelled = _labelled_or_held(conn, pool, keys)
        matter = set(keys) if self._query.check_unlabelled else labelled | _suggested_or_skipped(conn, keys)
        due = sorted(matter & self._unchecked)
        known = states.load(conn, due) if pool.task.label == "spans" else {}
        lengths = [item_store.fact_lengths(conn, "data", v, due) for v in (pool.version, pool.version + 1)]
        for run in item_store.runs(due, lengths, item_store.RUN_CHARACTERS):
            self._background = self._background or _background(conn, pool)
            old, new = (item_store.facts(conn, "data", v, run) for v in (pool.version, pool.version + 1))
            self._replaced.update(
                key
                for key in old.keys() & new.keys()
                if likeness.is_another_item(old[key], new[key], self._encoding, self._background)
                or (key in known and likeness.moves_spans(old[key], new[key], known[key].label or ()))
            )
        self._unchecked.difference_update(labelled)
        self._labelled |= labelled & self._replaced

    def _refuse(self, conn: Connection) -> None:
        keys = sorted(self._replaced if self._query.check_unlabelled else self._labelled)
        if self._query.changed != "refuse" or not keys:
            return
        found = item_store.find_ids(conn, keys[:_NAMED])
        ids = [found[key] for key in keys[:_NAMED]]
        named = ", ".join(repr(item[:100]) for item in ids[:10]) + (", …" if len(keys) > 10 else "")
        raise Conflict(
            "item_changed",
            f"The upload has something else under the ids of {len(keys):,} of the pool's items: {named}. "
            f"{len(self._labelled):,} of them have labels or are being labelled. Give new items ids of "
            "their own, or set `changed` to `relabel` or `keep_labels`.",
            item=ids[0],
            field="changed",
            facts={"items": ids, "count": len(keys), "labelled": len(self._labelled)},
        )


def _background(conn: Connection, pool: PoolRecord) -> likeness.Background:
    rows = np.random.default_rng(0).choice(pool.row_count, min(pool.row_count, _BACKGROUND_ITEMS), False)
    keys = (pool.first_key + rows).tolist()
    lengths = item_store.fact_lengths(conn, "data", pool.version, keys)
    sample = next(item_store.runs(keys, [lengths], _BACKGROUND_CHARACTERS), [])
    return likeness.Background(list(item_store.facts(conn, "data", pool.version, sample).values()))


def _labelled_or_held(conn: Connection, pool: PoolRecord, keys: Collection[int]) -> set[int]:
    query = sa.union(
        sa.select(item_states.c.key).where(among(item_states.c.key, keys), item_states.c.votes > 0),
        sa.select(leases.c.key).where(among(leases.c.key, keys), ranking.LIVE),
    )
    audit = machine_labels.certified(conn, pool)
    return {*conn.scalars(query), *machine_labels.of(conn, pool, audit, keys)}


def _suggested_or_skipped(conn: Connection, keys: Collection[int]) -> set[int]:
    queries = (sa.select(table.c.key).where(among(table.c.key, keys)) for table in (suggestions, skips))
    return set(conn.scalars(sa.union(*queries)))


def _other_vectors(writer: Writer, old: layers.Layer) -> Iterator[int]:
    """A wide table's rows are stored only as vectors."""
    pool = writer.pool
    with writer.step() as conn:
        new = layers.current(conn, pool.id, pool.version + 1)["embedding"]
        staged = [
            chunk for chunk, version in layers.log(conn, new, pool.version + 1) if version > pool.version
        ]
        places = np.full((pool.row_count, 3), -1, np.int64)
        for chunk_id, rows in reversed(layers.rows_by_chunk(conn, old, pool.version) if staged else ()):
            places[rows] = np.column_stack(np.broadcast_arrays(chunk_id, len(rows), np.arange(len(rows))))
    before, after = Encoding.of_space(old.meta), Encoding.of_space(new.meta)
    if before is None or after is None:
        return
    names = sorted(set(_numbers(before)) & set(_numbers(after)))
    for chunk_id in staged:
        with writer.step() as conn:
            chunk = layers.read(conn, new, chunk_id)
            assert chunk is not None
            chunk = chunk.only(chunk.rows < pool.row_count)
            chunk = chunk.only(places[chunk.rows, 0] >= 0)
            stored = layers.read_runs(
                conn, old, np.pad(places[chunk.rows], ((0, 0), (0, 1)), constant_values=1)
            )
        if stored is None:
            raise Conflict("pool_changed", "The pool's vectors changed during the upload.", retry_after=1)
        other = np.ones(len(stored), bool)
        if names:
            other = likeness.are_other_rows(
                _cells(before, stored, names), _cells(after, chunk.numbers, names)
            )
        yield from (pool.first_key + row for row in chunk.rows[other].tolist())


def _numbers(encoding: Encoding) -> dict[str, tuple[int, float, float]]:
    """Each numeric column's place in a vector, mean and scale."""
    starts = np.cumsum([0, *(feature.width for feature in encoding.features)]).tolist()
    pairs = zip(encoding.features, starts, strict=False)
    return {f.name: (start, f.mean, f.scale) for f, start in pairs if f.kind == "number"}


def _cells(encoding: Encoding, vectors: NDArray[np.float32], names: list[str]) -> NDArray[np.float64]:
    columns = _numbers(encoding)
    places, means, scales = map(np.array, zip(*(columns[name] for name in names), strict=True))
    return np.asarray(vectors[:, places] * scales + means)
