"""A pool's embeddings as a Parquet file, chunk by chunk."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nextpick_server.api.exports.writers import Outlet
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict
from nextpick_server.store import items as item_store
from nextpick_server.store import layers
from nextpick_server.store import pools as pool_store
from nextpick_server.store.layers import Layer
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import views


def as_parquet(db: Database, name: str) -> Iterator[bytes]:
    """Refuses at once, and reads as the result is consumed."""
    with db.read() as conn:
        pool = pool_store.get(conn, name)
        if refusal := views.lacks_embeddings(conn, pool):
            raise refusal
        if (layer := layers.embedding(conn, pool)) is None:
            raise Conflict("computing", "The pool's first items are still being embedded.", retry_after=2)
        wanted, parts = item_store.present(conn, pool), []
        for chunk_id, rows in layers.rows_by_chunk(conn, layer, pool.version):
            parts.append((chunk_id, rows[wanted[rows]]))
            wanted[rows] = False
    return _written(db, pool, layer, [part for part in reversed(parts) if len(part[1])])


def _written(
    db: Database, pool: PoolRecord, layer: Layer, parts: list[tuple[int, np.ndarray]]
) -> Iterator[bytes]:
    (dimension,), outlet = layer.shape, Outlet()
    schema = pa.schema({"id": pa.string(), "embedding": pa.list_(pa.float32(), dimension)})
    with pq.ParquetWriter(outlet, schema, use_dictionary=False, compression="none") as writer:
        for chunk_id, rows in parts:
            with db.read() as conn:
                chunk = layers.read(conn, layer, chunk_id)
                ids = item_store.find_ids(conn, (rows.astype(np.int64) + pool.first_key).tolist())
            if chunk is None or len(ids) < len(rows) or not np.isin(rows, chunk.rows).all():
                raise Conflict("pool_changed", "Embeddings were replaced or erased during the export.")
            kept = chunk.only(np.isin(chunk.rows, rows))
            names = [ids[pool.first_key + row] for row in kept.rows.tolist()]
            vectors = pa.FixedSizeListArray.from_arrays(kept.numbers.ravel(), dimension)
            writer.write_table(pa.table([names, vectors], schema=schema))
            yield outlet.drain()
    yield outlet.drain()
