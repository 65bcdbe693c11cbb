"""Reads the history of labels: the votes that stand or stood, and their consensus."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.sql import among, bulk_select, one_of, slices
from nextpick_server.core.tables import item_states, label_events, pools
from nextpick_server.store.consensus import Consensus, Vote
from nextpick_server.store.items import holds_at
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks.task import Label

STANDING = label_events.c.until.is_(None) & label_events.c.label.is_not(None)


_VOTES = sa.select(
    label_events.c.key,
    sa.cast(label_events.c.label, sa.Text),
    *label_events.c["annotator", "id", "final", "late", "further", "snapshot"],
).order_by(label_events.c.id)
_STANDING_VOTES = _VOTES.where(one_of(label_events.c.key), STANDING)


def votes(conn: Connection, *where: ColumnElement[bool]) -> dict[int, list[Vote]]:
    """By item, oldest first."""
    return _by_item(conn.execute(_VOTES.where(*where)))


def standing_votes(conn: Connection, keys: Collection[int]) -> dict[int, list[Vote]]:
    return _by_item(conn.execute(_STANDING_VOTES, {"keys": keys}))


def _by_item(rows: Iterable[Any]) -> dict[int, list[Vote]]:
    found = defaultdict(list)
    for key, text, *rest in rows:
        found[key].append(Vote(from_json(text), *rest))
    return found


def _stood(pool: PoolRecord) -> ColumnElement[bool]:
    """At the label version of `pool`, which may be a job's copy of it."""
    event = label_events.c
    return (event.pool_id == pool.id) & holds_at(label_events, pool.label_version) & event.label.is_not(None)


def _stood_for(version: int, keys: Collection[int]) -> ColumnElement[bool]:
    event = label_events.c
    return among(event.key, keys) & holds_at(label_events, version) & event.label.is_not(None)


def votes_in_turn(conn: Connection, pool: PoolRecord) -> Iterator[dict[int, list[Vote]]]:
    """The standing votes, for some items at a time: a million of them would take a gigabyte."""
    voted = sa.select(item_states.c.key).where(pool.owns(item_states.c.key), item_states.c.votes > 0)
    for keys in slices([key for (key,) in bulk_select(conn, voted)]):
        yield standing_votes(conn, keys)


def consensus_at(conn: Connection, pool: PoolRecord, keys: Collection[int] | None = None) -> dict[int, Label]:
    """By key, in the order of the items' first votes. It makes no object for each vote."""
    stood = _stood(pool) if keys is None else _stood_for(pool.label_version, keys)
    event = label_events.c
    rows = bulk_select(
        conn, sa.select(event.key, sa.cast(event.label, sa.Text)).where(stood).order_by(event.since)
    )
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
    moved = changed_since(conn, pool, pool.label_version) & keys
    state, consensus = item_states.c, Consensus(conn, pool)
    stored = conn.execute(sa.select(state.key, state.label).where(among(state.key, keys - moved)))
    old = votes(conn, _stood_for(pool.label_version, moved))
    return dict(stored.all()) | {key: consensus.label(some) for key, some in old.items()}


def consensus_epoch(conn: Connection, pool: PoolRecord) -> int:
    """As it is now, whatever a job's copy of the pool says."""
    return conn.scalar(sa.select(pools.c.consensus_epoch).where(pools.c.id == pool.id)) or 0


def changed_since(conn: Connection, pool: PoolRecord, version: int) -> set[int]:
    event = label_events.c
    query = sa.select(event.key).where(event.pool_id == pool.id, event.since > version)
    return set(conn.scalars(query))


def votes_at(conn: Connection, pool: PoolRecord) -> list[tuple[int, str | None, Label, bool]]:
    """The key, annotator, label and finality of every vote at the pool's label version, oldest first."""
    event = label_events.c
    query = sa.select(event.key, event.annotator, sa.cast(event.label, sa.Text), event.final)
    rows = bulk_select(conn, query.where(_stood(pool)).order_by(event.since))
    labels = _parsed(row[2] for row in rows)
    return [(key, who, label, bool(final)) for (key, who, _, final), label in zip(rows, labels, strict=True)]


def advance(conn: Connection, pool: PoolRecord, consensus: dict[int, Label], version: int) -> bool:
    """Bring the result of `consensus_at` from an earlier version to the pool's, if its order allows that."""
    event = label_events.c
    since_then = (event.pool_id == pool.id, event.since > version, event.since <= pool.label_version)
    changed = set(conn.scalars(sa.select(event.key).where(*since_then)))
    first_votes = sa.select(event.key, sa.func.min(event.since)).group_by(event.key)
    before, after = (
        dict(conn.execute(first_votes.where(_stood_for(at, changed))).all())
        for at in (version, pool.label_version)
    )
    moved = {key for key in changed if before.get(key) != after.get(key)}
    if any(after[key] <= version for key in moved & after.keys()):
        return False
    for key in moved:
        consensus.pop(key, None)
    consensus |= consensus_at(conn, pool, changed)
    return True


def with_history(conn: Connection, keys: Iterable[int]) -> set[int]:
    return set(conn.scalars(sa.select(label_events.c.key).where(among(label_events.c.key, keys))))


def voters(conn: Connection, keys: Iterable[int]) -> set[tuple[int, str | None]]:
    """Each item's key with each annotator whose vote on it stands."""
    query = sa.select(label_events.c.key, label_events.c.annotator).where(
        among(label_events.c.key, keys), STANDING
    )
    return {(key, annotator) for key, annotator in conn.execute(query)}


def classes_in_use(conn: Connection, pool: PoolRecord) -> set[str]:
    standing = (vote for found in votes_in_turn(conn, pool) for some in found.values() for vote in some)
    return {name for vote in standing for name in pool.task.classes_of(vote.label)}
