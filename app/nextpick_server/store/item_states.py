"""Where each item stands, kept beside the history so that no request has to add the history up."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import bulk_insert, count_rows, json_text, one_of
from nextpick_server.core.tables import item_states
from nextpick_server.store import items as item_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.pools import PoolRecord


@dataclass(frozen=True)
class State:
    label: Any = None
    votes: int = 0
    complete: bool = False
    retired: bool = False
    labelled_at: float | None = None
    origin: dict[str, Any] | None = None

    @property
    def done(self) -> bool:
        return self.complete or self.retired


UNTOUCHED = State()
DONE = item_states.c.complete | item_states.c.retired
_LOAD = sa.select(item_states).where(one_of(item_states.c.key))
_DELETE = item_states.delete().where(one_of(item_states.c.key))


def load(conn: Connection, keys: Iterable[int]) -> dict[int, State]:
    rows = conn.execute(_LOAD, {"keys": keys})
    return {key: State(*values) for key, *values in rows}


def save(conn: Connection, pool: PoolRecord, old: Mapping[int, State], new: Mapping[int, State]) -> set[int]:
    """Write the new states, and keep the pool's counts in step. Returns the keys that have left the pool."""
    absent = item_store.absent_keys(conn, pool.version, new.keys())
    if replaced := old.keys() & new.keys():
        conn.execute(_DELETE, {"keys": replaced})
    rows = (
        (key, json_text(s.label), s.votes, s.complete, s.retired, s.labelled_at, json_text(s.origin))
        for key, s in new.items()
    )
    bulk_insert(conn, item_states, item_states.c.keys(), rows)
    labelled = sum((s.votes > 0) - (old.get(key, UNTOUCHED).votes > 0) for key, s in new.items())
    done = sum(s.done - old.get(key, UNTOUCHED).done for key, s in new.items() if key not in absent)
    pool_store.save(
        conn, pool, labelled_count=pool.labelled_count + labelled, done_count=pool.done_count + done
    )
    return absent


def change(conn: Connection, pool: PoolRecord, changes: Mapping[int, Mapping[str, Any]]) -> None:
    """Set some fields of each item's state."""
    old = load(conn, changes)
    save(conn, pool, old, {key: replace(old.get(key, UNTOUCHED), **own) for key, own in changes.items()})


def recount(conn: Connection, pool: PoolRecord) -> None:
    """After items have left the pool or come back."""
    key = item_states.c.key
    labelled = count_rows(conn, pool.owns(key), item_states.c.votes > 0)
    done = count_rows(conn, pool.owns(key), DONE, ~item_store.is_absent(key, pool.version))
    pool_store.save(conn, pool, labelled_count=labelled, done_count=done)
