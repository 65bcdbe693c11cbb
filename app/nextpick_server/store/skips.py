"""Takes skips back, and with them the retirement of their items. Every function needs the pool's lock."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.sql import among, count_rows, slices
from nextpick_server.core.tables import item_states, label_events, offers, skips
from nextpick_server.store import item_states as states
from nextpick_server.store import pools as pool_store
from nextpick_server.store import ranking
from nextpick_server.store.pools import PoolRecord


def forget(conn: Connection, *where: ColumnElement[bool]) -> set[int]:
    """Returns the keys of the items that had such a skip."""
    keys = set(conn.scalars(skips.delete().where(*where).returning(skips.c.key)))
    still = sa.exists().where(skips.c.key == offers.c.key)
    conn.execute(offers.update().where(among(offers.c.key, keys)).values(skipped=still))
    return keys


def bring_back(conn: Connection, pool: PoolRecord, only: Collection[int] | None = None) -> int:
    """End the retirement of the items that have fewer than `max_skips` skips now, and count them."""
    state = item_states.c
    times = sa.select(sa.func.count()).where(skips.c.key == state.key).scalar_subquery()
    chosen = pool.owns(state.key) if only is None else among(state.key, only)
    due = sa.select(state.key).where(chosen, state.retired, times < pool.settings.max_skips)
    back = conn.scalars(due).all()
    for keys in slices(back):
        states.change(conn, pool, {key: {"retired": False} for key in keys})
        # A state without a label would pass for a retraction, and keep the item out of the holdout.
        never_labelled = ~sa.exists().where(label_events.c.key == state.key)
        conn.execute(item_states.delete().where(among(state.key, keys), never_labelled))
        ranking.offer_unfinished(conn, pool, among(state.key, keys))
    if back:
        # The live ranking was made without them, and may have been the last.
        pool_store.revise(conn, pool)
    return len(back)


def count_retired(conn: Connection, pool: PoolRecord) -> int:
    state = item_states.c
    return count_rows(conn, pool.owns(state.key), state.retired, ~state.complete)
