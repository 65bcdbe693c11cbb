"""Reads a pool's votes and labels as they were at its label version. The pool may be a job's copy."""

import json
from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.sql import among, bulk_select
from nextpick_server.core.tables import item_states, label_events, pools
from nextpick_server.store import label_history
from nextpick_server.store.consensus import Consensus
from nextpick_server.store.items import holds_at
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks.task import Label


def _stood(pool: PoolRecord, version: int, keys: Collection[int] | None = None) -> ColumnElement[bool]:
    event = label_events.c
    chosen = event.pool_id == pool.id if keys is None else among(event.key, keys)
    return chosen & holds_at(label_events, version) & event.label.is_not(None)


def consensus_at(conn: Connection, pool: PoolRecord, keys: Collection[int] | None = None) -> dict[int, Label]:
    """By key, in the order of the items' first votes. It makes no object for each vote."""
    event = label_events.c
    query = sa.select(event.key, sa.cast(event.label, sa.Text)).where(_stood(pool, pool.label_version, keys))
    rows = bulk_select(conn, query.order_by(event.since))
    pairs = list(zip((key for key, _ in rows), _parsed(text for _, text in rows), strict=True))
    if len(single := dict(pairs)) == len(pairs):
        return single
    differing = {key for key, label in pairs if label != single[key]}
    return single | _weighed(conn, pool, differing)


def _parsed(texts: Iterable[str]) -> Any:
    """One call of the parser is several times faster than one for each label."""
    return json.loads(f"[{','.join(texts)}]")


def _weighed(conn: Connection, pool: PoolRecord, keys: set[int]) -> dict[int, Label]:
    """For items whose votes differ: the stored label, since a model may have broken the tie.

    An item that has had a newer vote since the pool's version is weighed again from its votes of that time.
    """
    if not keys:
        return {}
    moved = label_history.changed_since(conn, pool, pool.label_version) & keys
    state, consensus = item_states.c, Consensus(conn, pool)
    stored = conn.execute(sa.select(state.key, state.label).where(among(state.key, keys - moved)))
    old = label_history.votes(conn, _stood(pool, pool.label_version, moved))
    return dict(stored.all()) | {key: consensus.label(some) for key, some in old.items()}


def consensus_epoch(conn: Connection, pool: PoolRecord) -> int:
    """As it is now, whatever a job's copy of the pool says."""
    return conn.scalar(sa.select(pools.c.consensus_epoch).where(pools.c.id == pool.id)) or 0


def votes_at(conn: Connection, pool: PoolRecord) -> list[tuple[int, str | None, Label, bool]]:
    """The key, annotator, label and finality of every vote at the pool's label version, oldest first."""
    event = label_events.c
    query = sa.select(event.key, event.annotator, sa.cast(event.label, sa.Text), event.final)
    rows = bulk_select(conn, query.where(_stood(pool, pool.label_version)).order_by(event.since))
    labels = _parsed(row[2] for row in rows)
    return [(key, who, label, bool(final)) for (key, who, _, final), label in zip(rows, labels, strict=True)]


def advance(conn: Connection, pool: PoolRecord, consensus: dict[int, Label], version: int) -> bool:
    """Bring the result of `consensus_at` from an earlier version to the pool's, if its order allows that."""
    event = label_events.c
    since_then = (event.pool_id == pool.id, event.since > version, event.since <= pool.label_version)
    changed = set(conn.scalars(sa.select(event.key).where(*since_then)))
    first_votes = sa.select(event.key, sa.func.min(event.since)).group_by(event.key)
    before, after = (
        dict(conn.execute(first_votes.where(_stood(pool, at, changed))).all())
        for at in (version, pool.label_version)
    )
    moved = {key for key in changed if before.get(key) != after.get(key)}
    if any(after[key] <= version for key in moved & after.keys()):
        return False
    for key in moved:
        consensus.pop(key, None)
    consensus |= consensus_at(conn, pool, changed)
    return True
