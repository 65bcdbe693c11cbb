"""Numbers stored for items: a layer is one array with an entry for each item that has one.

A layer is a log of chunks. Each names its rows, and a later one overrides an earlier one, so an
update writes only what it brings and a worker fetches only what it has not seen. A new embedding space or
a new set of classes is a new layer.
"""

import math
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.db import Database
from nextpick_server.core.sql import among, bulk_insert, bulk_select, is_postgres, slices
from nextpick_server.core.tables import chunks, embedded_items, layers, pools
from nextpick_server.store.items import holds_at
from nextpick_server.store.pools import PoolRecord

CHUNK_BYTES = 3 * 2**20
RAGGED = frozenset({"boxes", "box_probabilities", "box_embeddings", "token_probabilities"})
BY_CLASS = frozenset({"probabilities", "box_probabilities", "cell_probabilities"})
_RUNS = """
SELECT (SELECT substr(numbers, run.start + 1, run.length) FROM chunks
        WHERE id = run.id AND octet_length(numbers) = run.size)
FROM unnest(%s::bigint[], %s::int[], %s::int[], %s::int[])
     WITH ORDINALITY AS run(id, size, start, length, place)
ORDER BY place
"""


@dataclass(frozen=True)
class Layer:
    id: int
    kind: str
    uid: str
    meta: dict[str, Any]
    """An entry's `shape`; `space`, `table`, `embedder` for embeddings; `classes`, `class_epoch` by class."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.meta["shape"])

    @property
    def is_of_texts(self) -> bool:
        """Whether the service embedded texts into it, so that it can add the place of any other text."""
        return bool(self.meta.get("embedder", {}).get("field") == "text")

    @property
    def entry_bytes(self) -> int:
        return 4 * math.prod(self.shape)


@dataclass(frozen=True)
class Chunk:
    rows: NDArray[np.integer[Any]]
    numbers: NDArray[np.float32]
    """One entry for each row, or `counts[i]` entries."""
    counts: NDArray[np.integer[Any]] | None = None

    def only(self, keep: NDArray[np.bool_]) -> "Chunk":
        if self.counts is None:
            return Chunk(self.rows[keep], self.numbers[keep])
        return Chunk(self.rows[keep], self.numbers[np.repeat(keep, self.counts)], self.counts[keep])


def find(conn: Connection, *where: ColumnElement[bool]) -> list[Layer]:
    query = sa.select(layers.c.id, layers.c.kind, layers.c.uid, layers.c.meta).where(*where)
    return [Layer(*row) for row in conn.execute(query)]


def current(conn: Connection, pool_id: int, version: int) -> dict[str, Layer]:
    return {layer.kind: layer for layer in find(conn, layers.c.pool_id == pool_id, holds_at(layers, version))}


def embedding(conn: Connection, pool: PoolRecord) -> Layer | None:
    return current(conn, pool.id, pool.version).get("embedding")


def embeddings_of(conn: Connection, pool_ids: Iterable[int]) -> dict[int, Layer]:
    """The present ones, by pool."""
    query = (
        sa.select(*layers.c["pool_id", "id", "kind", "uid", "meta"])
        .join(pools, pools.c.id == layers.c.pool_id)
        .where(among(pools.c.id, pool_ids), layers.c.kind == "embedding", holds_at(layers, pools.c.version))
    )
    return {pool_id: Layer(*rest) for pool_id, *rest in conn.execute(query)}


def create(conn: Connection, pool_id: int, kind: str, meta: dict[str, Any], since: int | None) -> Layer:
    """A layer that takes over from the present one of its kind at `since`, or later by `take_over`."""
    uid = uuid.uuid4().hex
    insert = layers.insert().values(pool_id=pool_id, kind=kind, uid=uid, meta=meta).returning(layers.c.id)
    layer = Layer(conn.execute(insert).scalar_one(), kind, uid, meta)
    if since is not None:
        take_over(conn, pool_id, layer, since)
    return layer


def update(conn: Connection, layer_id: int, **changes: Any) -> None:
    conn.execute(layers.update().where(layers.c.id == layer_id).values(changes))


def take_over(conn: Connection, pool_id: int, layer: Layer, version: int) -> None:
    same_kind = (layers.c.pool_id == pool_id) & (layers.c.kind == layer.kind)
    live = layers.c.since.is_not(None) & layers.c.until.is_(None)
    conn.execute(layers.update().where(same_kind, live).values(until=version))
    update(conn, layer.id, since=version)


def append(conn: Connection, layer: Layer, version: int, chunk: Chunk) -> None:
    rows = ((layer.id, version, *_encode(piece)) for piece in pieces(chunk, layer))
    bulk_insert(conn, chunks, ("layer_id", "version", "rows", "counts", "numbers"), rows)


def pieces(chunk: Chunk, layer: Layer) -> Iterator[Chunk]:
    """Each takes at most `CHUNK_BYTES` in the layer, or is a single row."""
    counts = np.ones(len(chunk.rows), np.int64) if chunk.counts is None else chunk.counts
    ends = np.concatenate([[0], np.cumsum(counts)])
    start = 0
    while start < len(chunk.rows):
        fitting = np.searchsorted(ends, ends[start] + CHUNK_BYTES // layer.entry_bytes, "right") - 1
        stop = max(start + 1, int(fitting))
        own = None if chunk.counts is None else counts[start:stop]
        yield Chunk(chunk.rows[start:stop], chunk.numbers[ends[start] : ends[stop]], own)
        start = stop


def _encode(chunk: Chunk) -> tuple[bytes, bytes | None, memoryview]:
    counts = None if chunk.counts is None else chunk.counts.astype("<i4").tobytes()
    numbers = np.ascontiguousarray(chunk.numbers, "<f4").reshape(-1).view(np.uint8)
    return chunk.rows.astype("<i4").tobytes(), counts, numbers.data


def log(conn: Connection, layer: Layer, version: int) -> list[tuple[int, int]]:
    """The id and version of each chunk up to `version`, oldest first."""
    query = sa.select(chunks.c.id, chunks.c.version).where(
        chunks.c.layer_id == layer.id, chunks.c.version <= version
    )
    return bulk_select(conn, query.order_by(chunks.c.version, chunks.c.id))


def read(conn: Connection, layer: Layer, chunk_id: int) -> Chunk | None:
    """None if it has been removed, which happens only once later chunks override all of it."""
    return _read(conn, layer, [chunk_id]).get(chunk_id)


def read_each(db: Database, layer: Layer, chunk_ids: Sequence[int]) -> Iterator[Chunk | None]:
    """Like `read`, in turn. Small chunks are fetched together: each snapshot of one item leaves one."""
    for some in slices(chunk_ids):
        with db.read() as conn:
            query = sa.select(chunks.c.id, sa.func.length(chunks.c.numbers))
            sizes = dict(bulk_select(conn, query.where(among(chunks.c.id, some))))
        ends = np.cumsum([sizes.get(chunk_id, 0) for chunk_id in some])
        for group in np.split(some, np.flatnonzero(np.diff(ends // CHUNK_BYTES)) + 1):
            with db.read() as conn:
                found = _read(conn, layer, group.tolist())
            yield from map(found.get, group.tolist())


def _read(conn: Connection, layer: Layer, chunk_ids: list[int]) -> dict[int, Chunk]:
    query = sa.select(*chunks.c["id", "rows", "counts", "numbers"]).where(among(chunks.c.id, chunk_ids))
    return {
        chunk_id: Chunk(
            np.frombuffer(rows, "<i4"),
            np.frombuffer(numbers, "<f4").reshape(-1, *layer.shape),
            None if counts is None else np.frombuffer(counts, "<i4"),
        )
        for chunk_id, rows, counts, numbers in bulk_select(conn, query)
    }


def read_runs(conn: Connection, layer: Layer, runs: NDArray[np.int64]) -> NDArray[np.float32] | None:
    """Entries of a dense layer, without reading their chunks whole. None if a chunk has changed.

    Each line of `runs` has a chunk's id and number of entries, and a run's first entry and length.
    """
    ids, sizes = runs[:, 0].tolist(), (runs[:, 1] * layer.entry_bytes).tolist()
    starts, lengths = (runs[:, 2:] * layer.entry_bytes).T.tolist()
    driver: Any = conn.connection.driver_connection
    if is_postgres(conn):
        found = [piece for (piece,) in driver.execute(_RUNS, [ids, sizes, starts, lengths], binary=True)]
    else:
        found = []
        query = sa.select(chunks.c.id, sa.func.length(chunks.c.numbers))
        stored = dict(bulk_select(conn, query.where(among(chunks.c.id, set(ids)))))
        for (chunk_id, size), own in groupby(
            zip(ids, sizes, starts, lengths, strict=True), lambda run: run[:2]
        ):
            if stored.get(chunk_id) == size:
                with driver.blobopen(chunks.name, "numbers", chunk_id, readonly=True) as blob:
                    found += [blob[start : start + length] for *_, start, length in own]
    if len(found) < len(runs) or None in found:
        return None
    return np.frombuffer(b"".join(found), "<f4").reshape(-1, *layer.shape)


def remove_rows(conn: Connection, layer: Layer, chunk_id: int, rows: NDArray[np.integer[Any]]) -> None:
    # Without the lock, housekeeping could write back an item that has just been erased.
    conn.execute(sa.select(chunks.c.id).where(chunks.c.id == chunk_id).with_for_update())
    if (chunk := read(conn, layer, chunk_id)) is not None:
        kept = _encode(chunk.only(~np.isin(chunk.rows, rows)))
        values = dict(zip(("rows", "counts", "numbers"), kept, strict=True))
        conn.execute(chunks.update().where(chunks.c.id == chunk_id).values(values))


def rows_by_chunk(conn: Connection, layer: Layer, version: int) -> list[tuple[int, NDArray[np.int32]]]:
    """Newest first."""
    query = sa.select(chunks.c.id, chunks.c.rows).where(
        chunks.c.layer_id == layer.id, chunks.c.version <= version
    )
    found = bulk_select(conn, query.order_by(chunks.c.version.desc(), chunks.c.id.desc()))
    return [(chunk_id, np.frombuffer(rows, "<i4")) for chunk_id, rows in found]


def coverage(conn: Connection, layer: Layer, version: int, row_count: int) -> NDArray[np.bool_]:
    """For each row, whether the layer has an entry."""
    covered = np.zeros(row_count, bool)
    for _, rows in rows_by_chunk(conn, layer, version):
        covered[rows] = True
    return covered


def drop_chunks(db: Database, chunk_ids: list[int]) -> None:
    for some in slices(chunk_ids, 16):
        with db.write() as conn:
            conn.execute(chunks.delete().where(among(chunks.c.id, some)))


def drop(db: Database, *where: ColumnElement[bool]) -> None:
    with db.read() as conn:
        found = {layer.id: log(conn, layer, 2**62) for layer in find(conn, *where)}
    for layer_id, entries in found.items():
        drop_chunks(db, [chunk_id for chunk_id, _ in entries])
        with db.write() as conn:
            conn.execute(embedded_items.delete().where(embedded_items.c.layer_id == layer_id))
            conn.execute(layers.delete().where(layers.c.id == layer_id))


def uids(conn: Connection, layer_ids: Iterable[int]) -> set[str]:
    return set(conn.scalars(sa.select(layers.c.uid).where(among(layers.c.id, layer_ids))))
