"""Deletes a pool at once for its users, then its rows in steps that block nobody for long."""

from collections.abc import Callable
from functools import partial

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.api.snapshots import uploads
from nextpick_server.core import tables
from nextpick_server.core.db import Database
from nextpick_server.core.tables import item_facts, jobs, pools
from nextpick_server.store import jobs as job_store
from nextpick_server.store import keys as key_store
from nextpick_server.store import layers
from nextpick_server.store import pools as pool_store
from nextpick_server.store.items import FACT_FIELDS
from nextpick_server.store.pools import PoolRecord

_ROWS_PER_STEP = 50_000


def hide(conn: Connection, pool: PoolRecord) -> None:
    """The name is free from here on, and the pool's jobs can publish nothing."""
    conn.execute(jobs.update().where(job_store.unfinished(pool.id)).values(state="cancelled"))
    key_store.forget_pool(conn, pool)
    pool_store.save(conn, pool, name=None)


def purge_hidden(db: Database) -> None:
    with db.read() as conn:
        hidden = conn.scalars(sa.select(pools.c.id).where(pools.c.name.is_(None))).all()
    for pool_id in hidden:
        _purge(db, pool_id)


def _purge(db: Database, pool_id: int) -> None:
    with db.write() as conn:
        # Stops a snapshot that is still being staged.
        conn.execute(tables.snapshot_writers.delete().where(tables.snapshot_writers.c.pool_id == pool_id))
        key = tables.items.c.key
        last_key = conn.scalar(sa.select(sa.func.max(key)).where(pool_store.keys_of(pool_id, key)))
    layers.drop(db, tables.layers.c.pool_id == pool_id)
    uploads.drop(db, tables.uploads.c.pool_id == pool_id)
    for start in range(pool_id << pool_store.ROW_BITS, (last_key or 0) + 1, _ROWS_PER_STEP):
        with db.write() as conn:
            delete_item_rows(
                conn, partial(sa.between, lower_bound=start, upper_bound=start + _ROWS_PER_STEP - 1)
            )
    with db.write() as conn:
        job_store.drop(conn, jobs.c.pool_id == pool_id)
        fact = item_facts.c
        conn.execute(item_facts.delete().where(fact.field == "absent", pool_store.keys_of(pool_id, fact.key)))
        for table in tables.metadata.tables.values():
            if "pool_id" in table.c and "key" not in table.c:
                conn.execute(table.delete().where(table.c.pool_id == pool_id))
        conn.execute(pools.delete().where(pools.c.id == pool_id))


def delete_item_rows(conn: Connection, chosen: Callable[[ColumnElement[int]], ColumnElement[bool]]) -> None:
    """Remove items from every table keyed by item. `chosen` turns a key column into a condition."""
    for table in tables.metadata.tables.values():
        if "key" in table.c and table is not tables.results:
            where = chosen(table.c.key)
            if table is item_facts:
                where &= item_facts.c.field.in_(FACT_FIELDS)
            conn.execute(table.delete().where(where))
