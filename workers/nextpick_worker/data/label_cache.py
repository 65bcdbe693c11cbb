"""Keeps the labels of the pools that a worker read last, so that a job parses only the new ones."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import Connection

from nextpick_server.core.db import Database
from nextpick_server.store import items as item_store
from nextpick_server.store import past_labels
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks.task import Label

_MOST_POOLS = 4


class _Kept(NamedTuple):
    label_version: int
    epochs: tuple[int, int]
    """Erasing and weighing change labels without a new version of them."""
    by_key: dict[int, Label]


_kept: WeakKeyDictionary[Database, dict[int, _Kept]] = WeakKeyDictionary()


def consensus(db: Database, conn: Connection, pool: PoolRecord) -> dict[int, Label]:
    """As `past_labels.consensus_at` gives it. The next call changes the result."""
    pools = _kept.setdefault(db, {})
    epochs = item_store.count_erased(conn, pool.id), past_labels.consensus_epoch(conn, pool)
    old = pools.pop(pool.id, None)
    if (
        old is not None
        and old.epochs == epochs
        and 0 <= pool.label_version - old.label_version <= len(old.by_key) // 4
        and past_labels.advance(conn, pool, old.by_key, old.label_version)
    ):
        by_key = old.by_key
    else:
        by_key = past_labels.consensus_at(conn, pool)
    pools[pool.id] = _Kept(pool.label_version, epochs, by_key)
    if len(pools) > _MOST_POOLS:
        del pools[next(iter(pools))]
    return by_key
