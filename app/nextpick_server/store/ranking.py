"""The live ranking: one offer for each item that annotators may be given.

Leases belong to the item, not to a ranking, so a new ranking cannot hand an item out a second time.
Every function that writes needs the pool's lock.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import Now, among, bulk_insert, json_text, one_of, upsert
from nextpick_server.core.tables import item_states, label_events, leases, offers, pools, shown_again, skips
from nextpick_server.store import item_states as states
from nextpick_server.store import items as item_store
from nextpick_server.store import picks as pick_store
from nextpick_server.store import second_opinions
from nextpick_server.store.label_rules import Entry
from nextpick_server.store.pools import PoolRecord, keys_of_row

LIVE = leases.c.expires_at > Now()
HOLDERS = (
    sa.select(sa.func.count()).where(leases.c.key == offers.c.key, LIVE).correlate(offers).scalar_subquery()
)
_HELD = sa.exists().where(leases.c.key == offers.c.key, LIVE)
_IN_PROGRESS = offers.c.voted | offers.c.skipped | _HELD
_HINTS = ("prediction", "proposal", "predicted_by")
_POSITIONS_PER_ROUND = 2**20
_WITHDRAW = [table.delete().where(one_of(table.c.key)) for table in (offers, leases)]
_END_LEASE = leases.delete().where(
    leases.c.key == sa.bindparam("item"), leases.c.annotator == sa.bindparam("holder")
)


@dataclass(frozen=True)
class Tally:
    offered: int
    leased: int
    fresh: int
    """Offers that nobody holds, has skipped or has voted on."""


_UNSEEN = ~(offers.c.voted | offers.c.skipped)
_LEASED = sa.select(leases.c.key).where(keys_of_row(leases.c.key), LIVE).correlate(pools)
# Starting from the leases spares a lookup for each offer.
_OFFERED = sa.select(sa.func.count()).where(offers.c.pool_id == pools.c.id)
_ON_LEASE = sa.select(sa.func.count()).where(offers.c.key.in_(_LEASED))
_TALLIES = sa.select(
    pools.c.id,
    *(part.scalar_subquery() for count in (_OFFERED, _ON_LEASE) for part in (count, count.where(_UNSEEN))),
).where(one_of(pools.c.id, "ids"))
_CROWD = sa.select(sa.func.count(), sa.func.count(leases.c.annotator.distinct())).where(
    leases.c.key.between(sa.bindparam("first"), sa.bindparam("last")), LIVE
)


def tally(conn: Connection, pool: PoolRecord) -> Tally:
    return tallies(conn, [pool.id])[pool.id]


def tallies(conn: Connection, pool_ids: Collection[int]) -> dict[int, Tally]:
    return {
        pool_id: Tally(offered, leased, unseen - leased_unseen)
        for pool_id, offered, unseen, leased, leased_unseen in conn.execute(_TALLIES, {"ids": pool_ids})
    }


def crowd(conn: Connection, pool: PoolRecord) -> tuple[int, int]:
    """The number of live leases, and of the annotators who hold them."""
    values = {"first": pool.first_key, "last": pool.first_key + pool.row_count - 1}
    held, holders = conn.execute(_CROWD, values).one()
    return held, holders


def in_progress(conn: Connection, pool: PoolRecord) -> list[int]:
    """The rows of the items that someone holds, has skipped or has voted on. They keep their offers."""
    begun = sa.select(offers.c.key).where(offers.c.pool_id == pool.id, _IN_PROGRESS)
    return [key - pool.first_key for key in conn.scalars(begun)]


def publish(
    conn: Connection,
    pool: PoolRecord,
    picks: Mapping[int, dict[str, Any]],
    kept: Collection[int],
    label_version: int,
) -> None:
    """Put a job's picks in place of the last job's, behind the offers `kept`, put first or in progress."""
    staying = offers.c.voted | _HELD | (offers.c.position < 0) | among(offers.c.key, kept)
    conn.execute(offers.delete().where(offers.c.pool_id == pool.id, ~staying))
    # Dropped, a lapsed lease cannot be renewed after its item has lost its offer.
    has_offer = sa.exists().where(offers.c.key == leases.c.key)
    conn.execute(leases.delete().where(pool.owns(leases.c.key), ~has_offer))
    _offer(conn, pool, picks, label_version, pool.round * _POSITIONS_PER_ROUND)


def front(conn: Connection, pool: PoolRecord) -> int:
    """Positions below this one are free, and come before those of every ranking."""
    first = sa.select(sa.func.min(offers.c.position)).where(offers.c.pool_id == pool.id)
    return min(conn.scalar(first) or 0, 0)


def put_first(
    conn: Connection, pool: PoolRecord, picks: Mapping[int, dict[str, Any]], label_version: int
) -> None:
    """Offer items ahead of the ranking and of those to come, until they are labelled."""
    chosen = among(offers.c.key, picks.keys() - pick_store.held_out(conn, picks))
    conn.execute(offers.delete().where(chosen, ~offers.c.voted, ~_HELD))
    _offer(conn, pool, picks, label_version, front(conn, pool) - len(picks))


def _offer(
    conn: Connection, pool: PoolRecord, picks: Mapping[int, dict[str, Any]], label_version: int, start: int
) -> None:
    asks = {key: pick["ask"] for key, pick in picks.items() if "ask" in pick}
    again = {key for key, ask in asks.items() if ask.get("again")}
    # The job saw the pool as it was. These have moved on since.
    event, state = label_events.c, item_states.c
    overtaken = sa.union(
        sa.select(offers.c.key).where(offers.c.pool_id == pool.id),
        sa.select(event.key).where(event.pool_id == pool.id, event.since > label_version),
        sa.select(state.key).where(among(state.key, picks.keys() - again), states.DONE),
        sa.select(state.key).where(among(state.key, again), state.retired),
    )
    out = {*conn.scalars(overtaken), *item_store.absent_keys(conn, pool.version, picks.keys())}
    skipped = set(conn.scalars(sa.select(skips.c.key).where(among(skips.c.key, picks))))
    # A second opinion leaves the record of how its item was first picked.
    allowed = pick_store.record(conn, {key: picks[key] for key in picks.keys() - out - again})
    offered = [key for key in picks if key in allowed or (key in again and key not in out)]

    def row(position: int, key: int) -> tuple[Any, ...]:
        ask, pick = asks.get(key, {}), {name: one for name, one in picks[key].items() if name != "ask"}
        if key in again:
            pick = {name: one for name, one in pick.items() if name not in _HINTS} | {"again": True}
        wanted = 1 if key in again else pool.settings.labels_per_item
        for_experts = bool(ask.get("experts_only")) or pick["arm"] == "holdout"
        audience = key in again, for_experts, json_text(ask.get("prefer") or None)
        return key, pool.id, position, wanted, False, key in skipped, json_text(pick), *audience

    bulk_insert(conn, offers, offers.c.keys(), starmap(row, enumerate(offered, start)))


def ask_again(conn: Connection, pool: PoolRecord, undone: Sequence[Entry]) -> None:
    """Hold items for those who took a second opinion back."""
    for one in undone:
        withdraw(conn, [one.key])
        offer = {"position": 0, "wanted": 1, "voted": False, "skipped": False, "pick": {"again": True}}
        audience = {"again": True, "experts_only": one.annotator in pool.settings.experts}
        conn.execute(offers.insert().values(key=one.key, pool_id=pool.id, **offer, **audience))
        expiry = Now() + pool.settings.lease_seconds
        conn.execute(leases.insert().values(key=one.key, annotator=one.annotator, expires_at=expiry))
        second_opinions.note_shown(conn, [one.key])


def is_all_restricted(conn: Connection, pool: PoolRecord) -> bool:
    """Whether the live ranking has offers, and none of them is for everybody."""
    restricted = offers.c.again | offers.c.prefer.is_not(None)
    if pool.settings.experts:
        restricted |= offers.c.experts_only
    elif pool.settings.goal is None:
        return False
    ranked = offers.c.pool_id == pool.id, offers.c.position >= pool.round * _POSITIONS_PER_ROUND
    counts = sa.select(sa.func.count(), sa.func.count().filter(restricted))
    count, some = conn.execute(counts.where(*ranked)).one()
    return bool(0 < count == some)


def withdraw(conn: Connection, keys: Collection[int]) -> None:
    if keys:
        for statement in _WITHDRAW:
            conn.execute(statement, {"keys": keys})


def _withdraw_where(conn: Connection, pool: PoolRecord, *where: sa.ColumnElement[bool]) -> None:
    withdraw(conn, conn.scalars(sa.select(offers.c.key).where(offers.c.pool_id == pool.id, *where)).all())


def close(conn: Connection, pool: PoolRecord) -> None:
    """Withdraw every offer, held or not, but those that someone put first."""
    _withdraw_where(conn, pool, offers.c.position >= 0)
    conn.execute(shown_again.delete().where(pool.owns(shown_again.c.key)))


def end_second_opinions(conn: Connection, pool: PoolRecord) -> None:
    """The goal that asked for them is gone."""
    _withdraw_where(conn, pool, offers.c.again, ~_HELD)
    conn.execute(shown_again.delete().where(pool.owns(shown_again.c.key)))


def ask_for_more(conn: Connection, pool: PoolRecord, wanted: Mapping[int, int]) -> None:
    """Keep items on offer that have some of their labels, whether or not a job ranked them."""
    _keep_on_offer(conn, pool, [{"item": key, "wanted": n, "voted": True} for key, n in wanted.items()])


def _keep_on_offer(conn: Connection, pool: PoolRecord, rows: Sequence[Mapping[str, int]]) -> None:
    if rows:
        key = sa.bindparam("item", type_=sa.BigInteger)
        skipped = sa.exists().where(skips.c.key == key)
        insert = upsert(conn, offers).values(key=key, pool_id=pool.id, position=0, skipped=skipped, pick={})
        update = {"wanted": insert.excluded.wanted, "voted": insert.excluded.voted, "again": False}
        conn.execute(insert.on_conflict_do_update(index_elements=["key"], set_=update), rows)


def hold_again(conn: Connection, pool: PoolRecord, annotator: str, keys: Collection[int]) -> set[int]:
    """Lease items of the pool to someone who took their answer back. Returns those that had room for them."""
    quota = pool.settings.labels_per_item
    items = dict.fromkeys(keys, states.UNTOUCHED) | states.load(conn, keys)
    wanted = {key: max(1, quota - state.votes) for key, state in items.items() if not state.done}
    if not wanted:
        return set()
    rows = [{"item": key, "wanted": n, "voted": items[key].votes > 0} for key, n in wanted.items()]
    _keep_on_offer(conn, pool, rows)
    chosen = among(leases.c.key, wanted)
    # Once an item has gone to someone else, its lapsed lease must not be renewable.
    conn.execute(leases.delete().where(chosen, ~LIVE | (leases.c.annotator == annotator)))
    free = sa.select(offers.c.key, sa.literal(annotator), Now() + pool.settings.lease_seconds).where(
        among(offers.c.key, wanted),
        offers.c.wanted > HOLDERS,
        ~sa.exists().where(skips.c.key == offers.c.key, skips.c.annotator == annotator),
    )
    lease = leases.insert().from_select(["key", "annotator", "expires_at"], free)
    return set(conn.scalars(lease.returning(leases.c.key)))


def end_leases(conn: Connection, labelled: Sequence[Entry]) -> None:
    if own := [{"item": e.key, "holder": e.annotator} for e in labelled if e.annotator is not None]:
        conn.execute(_END_LEASE, own)


def follow_membership(conn: Connection, pool: PoolRecord) -> None:
    """After items have left the pool or come back."""
    _withdraw_where(conn, pool, item_store.is_absent(offers.c.key, pool.version))
    offer_unfinished(conn, pool, pool.owns(item_states.c.key))


def offer_unfinished(conn: Connection, pool: PoolRecord, chosen: sa.ColumnElement[bool]) -> None:
    """Ask for the further labels of those `chosen` items that have only some."""
    state, quota = item_states.c, pool.settings.labels_per_item
    if pool.task.extend is None:
        unfinished = (state.votes > 0) & ~states.DONE & ~item_store.is_absent(state.key, pool.version)
        votes = dict(conn.execute(sa.select(state.key, state.votes).where(chosen, unfinished)).all())
        ask_for_more(conn, pool, {key: max(1, quota - count) for key, count in votes.items()})
