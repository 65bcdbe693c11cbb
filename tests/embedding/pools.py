from nextpick_server.store import layers
from nextpick_server.store import pools as pool_store


def stored(db, pool):
    """The live vectors, by row."""
    with db.read() as conn:
        record = pool_store.get(conn, pool.name)
        layer = layers.current(conn, record.id, record.version)["embedding"]
        chunks = [layers.read(conn, layer, chunk) for chunk, _ in layers.log(conn, layer, record.version)]
    return {row: vector for c in chunks for row, vector in zip(c.rows.tolist(), c.numbers, strict=True)}
