"""The right to stage a pool's next version. One holder has it at a time.

Staging takes many short transactions, so that annotators are never locked out. Each first checks that the
right is still held. What a holder staged and never committed is removed by the next one.
"""

import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.db import UNAVAILABLE, Database
from nextpick_server.core.errors import Conflict, NotFound
from nextpick_server.core.sql import Now, slices, upsert
from nextpick_server.core.tables import chunks, item_facts, items, layers, snapshot_writers
from nextpick_server.store import pools as pool_store
from nextpick_server.store.items import FACT_FIELDS
from nextpick_server.store.pools import PoolRecord

log = logging.getLogger(__name__)

LEASE_SECONDS = 15
PATIENCE_SECONDS = 30


def busy() -> Conflict:
    return Conflict("snapshot_in_progress", "Another snapshot of this pool is being applied.", retry_after=5)


@dataclass
class Writer:
    db: Database
    pool: PoolRecord
    """As it was when the right was taken."""
    token: str
    committed: bool = False

    @property
    def _mine(self) -> sa.ColumnElement[bool]:
        return (snapshot_writers.c.pool_id == self.pool.id) & (snapshot_writers.c.token == self.token)

    @contextmanager
    def step(self) -> Iterator[Connection]:
        with self.db.write() as conn:
            renewal = snapshot_writers.update().where(self._mine).values(expires_at=Now() + LEASE_SECONDS)
            if not conn.execute(renewal).rowcount:
                pool_store.get(conn, self.pool.id)
                raise busy()
            yield conn

    @contextmanager
    def last_step(self) -> Iterator[Connection]:
        """The transaction that makes the staged version live, and gives the right up."""
        with self.step() as conn:
            yield conn
            conn.execute(snapshot_writers.delete().where(self._mine))
        self.committed = True

    def undo(self) -> None:
        """Remove whatever is staged."""
        with self.step() as conn:
            # Read again: a commit can succeed although its caller saw the connection fail.
            pool = pool_store.get(conn, self.pool.id)
            in_pool = layers.c.pool_id == pool.id
            staged = sa.select(chunks.c.id).join(layers, layers.c.id == chunks.c.layer_id)
            chunk_ids = conn.scalars(staged.where(in_pool, chunks.c.version > pool.version)).all()
        for some in slices(chunk_ids, 16):
            with self.step() as conn:
                conn.execute(chunks.delete().where(chunks.c.id.in_(some)))
        with self.step() as conn:
            facts = item_facts.c.field.in_(FACT_FIELDS) & pool.owns(item_facts.c.key)
            for table, own in ((layers, in_pool), (item_facts, facts)):
                conn.execute(table.delete().where(own, table.c.since > pool.version))
                conn.execute(table.update().where(own, table.c.until > pool.version).values(until=None))
            conn.execute(
                items.delete().where(pool.owns(items.c.key), items.c.key >= pool.first_key + pool.row_count)
            )


@contextmanager
def exclusive_writer(db: Database, pool: str | int, patience: float = PATIENCE_SECONDS) -> Iterator[Writer]:
    deadline = time.monotonic() + patience
    while (writer := _take(db, pool)) is None:
        if time.monotonic() >= deadline:
            raise busy()
        time.sleep(0.1)
    try:
        yield writer
    finally:
        if not writer.committed:
            # If this fails too, the right lapses and its next holder clears up.
            with suppress(Conflict, NotFound, *UNAVAILABLE):
                writer.undo()
                with writer.last_step():
                    pass


def _take(db: Database, which: str | int) -> Writer | None:
    token = uuid.uuid4().hex
    lease = {"token": token, "expires_at": Now() + LEASE_SECONDS}
    with db.write() as conn:
        pool_id = pool_store.get(conn, which).id
        insert = upsert(conn, snapshot_writers).values(pool_id=pool_id, **lease).on_conflict_do_nothing()
        was_free = conn.execute(insert.returning(snapshot_writers.c.token)).first() is not None
        lapsed = (snapshot_writers.c.pool_id == pool_id) & (snapshot_writers.c.expires_at < Now())
        if not was_free and not conn.execute(snapshot_writers.update().where(lapsed).values(lease)).rowcount:
            return None
        writer = Writer(db, pool_store.get(conn, pool_id), token)
    if not was_free:
        writer.undo()
    return writer


def clear_abandoned(db: Database) -> None:
    """Free the space of uploads whose process died."""
    with db.read() as conn:
        lapsed = sa.select(snapshot_writers.c.pool_id).where(
            snapshot_writers.c.expires_at < Now() - 20 * LEASE_SECONDS
        )
        pool_ids = conn.scalars(lapsed).all()
    for pool_id in pool_ids:
        with suppress(Conflict, NotFound), exclusive_writer(db, pool_id, patience=0):
            log.info("Cleared an abandoned snapshot.")
