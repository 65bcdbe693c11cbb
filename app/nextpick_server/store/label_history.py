"""Reads the votes that items have now, and tells which items have had any."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.sql import among, bulk_select, one_of, slices
from nextpick_server.core.tables import item_states, label_events
from nextpick_server.store.consensus import Vote
from nextpick_server.store.pools import PoolRecord

CURRENT = label_events.c.until.is_(None) & label_events.c.label.is_not(None)


_VOTES = sa.select(
    label_events.c.key,
    sa.cast(label_events.c.label, sa.Text),
    *label_events.c["annotator", "id", "final", "late", "further", "snapshot"],
).order_by(label_events.c.id)
_CURRENT_VOTES = _VOTES.where(one_of(label_events.c.key), CURRENT)


def votes(conn: Connection, *where: ColumnElement[bool]) -> dict[int, list[Vote]]:
    """By item, oldest first."""
    return _by_item(conn.execute(_VOTES.where(*where)))


def current_votes(conn: Connection, keys: Collection[int]) -> dict[int, list[Vote]]:
    return _by_item(conn.execute(_CURRENT_VOTES, {"keys": keys}))


def _by_item(rows: Iterable[Any]) -> dict[int, list[Vote]]:
    found = defaultdict(list)
    for key, text, *rest in rows:
        found[key].append(Vote(from_json(text), *rest))
    return found


def votes_in_turn(conn: Connection, pool: PoolRecord) -> Iterator[dict[int, list[Vote]]]:
    """The standing votes, for some items at a time: a million of them would take a gigabyte."""
    voted = sa.select(item_states.c.key).where(pool.owns(item_states.c.key), item_states.c.votes > 0)
    for keys in slices([key for (key,) in bulk_select(conn, voted)]):
        yield current_votes(conn, keys)


def changed_since(conn: Connection, pool: PoolRecord, version: int) -> set[int]:
    event = label_events.c
    query = sa.select(event.key).where(event.pool_id == pool.id, event.since > version)
    return set(conn.scalars(query))


def with_history(conn: Connection, keys: Iterable[int]) -> set[int]:
    return set(conn.scalars(sa.select(label_events.c.key).where(among(label_events.c.key, keys))))


def voters(conn: Connection, keys: Iterable[int]) -> set[tuple[int, str | None]]:
    """Each item's key with each annotator whose vote on it stands."""
    query = sa.select(label_events.c.key, label_events.c.annotator).where(
        among(label_events.c.key, keys), CURRENT
    )
    return {(key, annotator) for key, annotator in conn.execute(query)}


def classes_in_use(conn: Connection, pool: PoolRecord) -> set[str]:
    current = (vote for found in votes_in_turn(conn, pool) for some in found.values() for vote in some)
    return {name for vote in current for name in pool.task.classes_of(vote.label)}
