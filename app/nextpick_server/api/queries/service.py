"""Hands items out, and takes them back."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.api.queries.schemas import (
    LeaseRequest,
    NextItems,
    NextQuery,
    QueryItem,
    Reason,
    Released,
    Renewed,
    Skipped,
    Suggestion,
)
from nextpick_server.core import memory
from nextpick_server.core.db import Database
from nextpick_server.core.sql import Now, among, now, upsert
from nextpick_server.core.tables import item_facts, items, label_events, leases, offers, skips, suggestions
from nextpick_server.store import embedding_runs as embedding_store
from nextpick_server.store import goals as goal_store
from nextpick_server.store import item_states, notices, ranking
from nextpick_server.store import items as item_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store import suggestions as suggestion_store
from nextpick_server.store.label_history import STANDING
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.ranking import HOLDERS, LIVE
from nextpick_server.work import auto_select
from nextpick_server.work.rankings import SELECT, is_ranking

RETRY_SECONDS: dict[Reason, float] = {
    "computing": 1,
    "all_leased": 5,
    "needs_job": 10,
    "failed": auto_select.RETRY_SECONDS,
    "exhausted": 60,
}

_ANNOTATOR = sa.bindparam("annotator", type_=sa.Text)
_VERSION = sa.bindparam("version", type_=sa.BigInteger)
_IN_POOL = offers.c.pool_id == sa.bindparam("pool_id")
_OPEN_TO_ANNOTATOR = sa.and_(
    ~offers.c.skipped | ~sa.exists().where(skips.c.key == offers.c.key, skips.c.annotator == _ANNOTATOR),
    ~offers.c.voted
    | ~sa.exists().where(
        label_events.c.key == offers.c.key, label_events.c.annotator == _ANNOTATOR, STANDING
    ),
)


def _fact(field: str) -> sa.Label[Any]:
    value = sa.select(item_facts.c.value).where(
        item_facts.c.field == field,
        item_facts.c.key == offers.c.key,
        item_store.holds_at(item_facts, _VERSION),
    )
    return value.scalar_subquery().label(field)


_OFFERS = (
    sa.select(
        offers.c.key,
        offers.c.pick,
        sa.select(items.c.id).where(items.c.key == offers.c.key).scalar_subquery().label("id"),
        _fact("data"),
        _fact("metadata"),
        sa.exists().where(suggestions.c.key == offers.c.key).label("suggested"),
    )
    .where(_IN_POOL)
    .order_by(offers.c.position, offers.c.key)
    .limit(sa.bindparam("limit"))
)
_HELD = (
    _OFFERS.add_columns(leases.c.expires_at)
    .join(leases, leases.c.key == offers.c.key)
    .where(leases.c.annotator == _ANNOTATOR, LIVE)
)
_FREE = _OFFERS.where(
    offers.c.wanted > HOLDERS,
    _OPEN_TO_ANNOTATOR,
    ~sa.exists().where(leases.c.key == offers.c.key, leases.c.annotator == _ANNOTATOR, LIVE),
)
_HELD_KEYS, _FREE_KEYS = (query.with_only_columns(offers.c.key) for query in (_HELD, _FREE))
_HELD_BY_OTHERS = sa.select(offers.c.key).where(_IN_POOL, _OPEN_TO_ANNOTATOR).limit(1)


def next_items(db: Database, query: NextQuery) -> NextItems:
    # Most polls change nothing, and need no lock.
    with db.read() as conn:
        pool = pool_store.get(conn, query.pool)
        if query.min_version and _ranking_lags(conn, pool, query.min_version):
            return _empty(conn, pool, "computing")
        held, free = _look(conn, pool, query)
        leasing = free and query.annotator
        if len(held) == query.limit or not (
            leasing or auto_select.is_due(conn, pool, starved=not held and not free)
        ):
            return _answer(conn, pool, query, held, free, None)
    with db.write() as conn:
        pool = pool_store.get(conn, query.pool, lock=True)
        held, free = _look(conn, pool, query)
        expiry = None
        if free and query.annotator:
            expiry = _lease(conn, pool, query.annotator, [offer.key for offer in free])
        auto_select.consider(conn, pool, starved=not held and not free)
        return _answer(conn, pool, query, held, free, expiry)


def _look(conn: Connection, pool: PoolRecord, query: NextQuery) -> tuple[Sequence[Any], Sequence[Any]]:
    """The offers that the annotator holds, and the next ones that would bring them up to the limit."""
    values = {"pool_id": pool.id, "version": pool.version, "annotator": query.annotator}
    limit = query.limit
    if limit > item_store.ALWAYS_FITTING:
        held, free = _held_and_free(conn, _HELD_KEYS, _FREE_KEYS, values, limit)
        limit = item_store.fitting(conn, pool.version, [offer.key for offer in (*held, *free)])
    return _held_and_free(conn, _HELD, _FREE, values, limit)


def _held_and_free(
    conn: Connection, of_held: sa.Executable, of_free: sa.Executable, values: dict[str, Any], limit: int
) -> tuple[Sequence[Any], Sequence[Any]]:
    held = conn.execute(of_held, values | {"limit": limit}).all() if values["annotator"] else []
    room = limit - len(held)
    free = conn.execute(of_free, values | {"limit": room}).all() if room else []
    # A lease that lapses between the two statements is found by both.
    lapsed = {offer.key for offer in free}
    return [offer for offer in held if offer.key not in lapsed], free


def _lease(conn: Connection, pool: PoolRecord, annotator: str, keys: Sequence[int]) -> float:
    time = now(conn)
    expiry = time + pool.settings.lease_seconds
    # Once an item has gone to someone else, its lapsed lease must not be renewable.
    conn.execute(leases.delete().where(among(conn, leases.c.key, keys), leases.c.expires_at <= time))
    conn.execute(
        leases.insert(), [{"key": key, "annotator": annotator, "expires_at": expiry} for key in keys]
    )
    return expiry


def _answer(
    conn: Connection,
    pool: PoolRecord,
    query: NextQuery,
    held: Sequence[Any],
    free: Sequence[Any],
    expiry: float | None,
) -> NextItems:
    texts = (text for offer in (*held, *free) for text in (offer.data, offer.metadata) if text)
    memory.need(sum(memory.weight(text.encode()) for text in texts))
    data = [_item(offer, offer.expires_at) for offer in held] + [_item(offer, expiry) for offer in free]
    if suggested := [offer.key for offer in (*held, *free) if offer.suggested]:
        shown = suggestion_store.to_show(conn, pool, suggested)
        for item, offer in zip(data, (*held, *free), strict=True):
            if offer.key in shown:
                item.suggestion = Suggestion(**shown[offer.key]._asdict())
    if data:
        return NextItems(data=data, notices=notices.for_poll(conn, pool, None))
    if goal_store.is_reached(conn, pool):
        return _empty(conn, pool, "exhausted").model_copy(update={"goal_reached": True})
    return _empty(conn, pool, _why_empty(conn, pool, query.annotator))


def _empty(conn: Connection, pool: PoolRecord, reason: Reason) -> NextItems:
    found = notices.for_poll(conn, pool, reason)
    return NextItems(data=[], reason=reason, retry_after_seconds=RETRY_SECONDS[reason], notices=found)


def _ranking_lags(conn: Connection, pool: PoolRecord, version: int) -> bool:
    live = job_store.live(conn, pool)
    return (live is None or live.version < version) and is_ranking(conn, pool)


def _item(offer: Any, expiry: float | None) -> QueryItem:
    data, metadata = (text and json.loads(text) for text in (offer.data, offer.metadata))
    return QueryItem(id=offer.id, data=data, metadata=metadata, lease_expires_at=expiry, **offer.pick)


def _why_no_step(conn: Connection, pool: PoolRecord) -> Reason | None:
    """None if the goal's last step has seen the pool as it is, and waits for the items on offer."""
    if is_ranking(conn, pool) or embedding_store.is_running(conn, pool):
        return "computing"
    last = job_store.latest(conn, pool.id, SELECT.name)
    if last is not None and last.state == "failed":
        return "failed"
    waits = (
        last is not None
        and not last.result_count
        and goal_store.is_current(conn, pool, goal_store.get(conn, pool))
    )
    return None if waits else "needs_job"


def _why_empty(conn: Connection, pool: PoolRecord, annotator: str | None) -> Reason:
    if pool.settings.goal is not None and pool.item_count:
        if reason := _why_no_step(conn, pool):
            return reason
    elif pool.remaining > ranking.tally(conn, pool).offered:
        last = job_store.latest(conn, pool.id, SELECT.name)
        if is_ranking(conn, pool) or embedding_store.is_running(conn, pool):
            return "computing"
        if last is not None and last.state == "failed":
            return "failed"
        if last is None or not auto_select.found_nothing(pool, last):
            return "needs_job"
    waiting = conn.execute(_HELD_BY_OTHERS, {"pool_id": pool.id, "annotator": annotator}).first()
    return "exhausted" if waiting is None else "all_leased"


def _locked_items(conn: Connection, body: LeaseRequest) -> tuple[PoolRecord, dict[int, str]]:
    pool = pool_store.get(conn, body.pool, lock=True)
    return pool, dict(zip(item_store.require_keys(conn, pool, body.ids, "ids"), body.ids, strict=True))


def _own(conn: Connection, body: LeaseRequest, ids: dict[int, str]) -> sa.ColumnElement[bool]:
    return (leases.c.annotator == body.annotator) & among(conn, leases.c.key, ids)


def release(conn: Connection, body: LeaseRequest) -> Released:
    _, ids = _locked_items(conn, body)
    ended = set(conn.execute(leases.delete().where(_own(conn, body, ids)).returning(leases.c.key)).scalars())
    return Released(released=[item for key, item in ids.items() if key in ended])


def renew(conn: Connection, body: LeaseRequest) -> Renewed:
    """A lapsed lease is renewed too, as long as nobody else has been given the item."""
    pool, ids = _locked_items(conn, body)
    expiry = now(conn) + pool.settings.lease_seconds
    update = leases.update().where(_own(conn, body, ids)).values(expires_at=expiry)
    kept = set(conn.execute(update.returning(leases.c.key)).scalars())
    return Renewed(
        renewed=[item for key, item in ids.items() if key in kept],
        lost=[item for key, item in ids.items() if key not in kept],
        lease_expires_at=expiry,
    )


def skip(conn: Connection, body: LeaseRequest) -> Skipped:
    pool, ids = _locked_items(conn, body)
    if not ids:
        return Skipped(skipped=[], retired=[])
    insert = upsert(conn, skips).values(annotator=body.annotator, created_at=Now()).on_conflict_do_nothing()
    conn.execute(insert, [{"key": key} for key in ids])
    conn.execute(leases.delete().where(_own(conn, body, ids)))
    conn.execute(offers.update().where(among(conn, offers.c.key, ids)).values(skipped=True))
    often = sa.select(skips.c.key).where(among(conn, skips.c.key, ids)).group_by(skips.c.key)
    retired = set(conn.execute(often.having(sa.func.count() >= pool.settings.max_skips)).scalars())
    if retired:
        old = item_states.load(conn, retired)
        item_states.save(
            conn,
            pool,
            old,
            {key: replace(old.get(key, item_states.UNTOUCHED), retired=True) for key in retired},
        )
        ranking.withdraw(conn, retired)
    auto_select.consider(conn, pool)
    return Skipped(skipped=list(ids.values()), retired=[item for key, item in ids.items() if key in retired])
