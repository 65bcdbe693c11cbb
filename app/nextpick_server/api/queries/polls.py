"""Answers polls. Those that wait for one pool are served in one transaction."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.queries import NextItems, NextQuery, QueryItem
from nextpick_server.api.queries import reasons
from nextpick_server.core import memory
from nextpick_server.core.db import Database, ReadOnly
from nextpick_server.core.sql import one_of
from nextpick_server.core.tables import item_facts, items, offers, suggestions
from nextpick_server.store import audiences, notices, pulses
from nextpick_server.store import items as item_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store import suggestions as suggestion_store
from nextpick_server.store.leasing import Allocation, Assigned, Poll
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.pulses import Pulse
from nextpick_server.work import auto_select, goals

_SHORT_CHARACTERS = 2**14
_TOO_LONG = ""
"""Stands for a longer `data` or `metadata`, which each request loads by itself once it has the memory."""


def _fact(field: str) -> sa.Label[Any]:
    value = item_facts.c.value
    short = sa.select(sa.case((sa.func.length(value) > _SHORT_CHARACTERS, _TOO_LONG), else_=value)).where(
        item_facts.c.field == field,
        item_facts.c.key == offers.c.key,
        item_store.holds_at(item_facts, sa.bindparam("version", type_=sa.BigInteger)),
    )
    return short.scalar_subquery().label(field)


_OFFERS = sa.select(
    offers.c.key,
    sa.select(items.c.id).where(items.c.key == offers.c.key).scalar_subquery(),
    offers.c.pick,
    _fact("data"),
    _fact("metadata"),
    sa.exists().where(suggestions.c.key == offers.c.key).label("suggested"),
).where(one_of(offers.c.key))

_leasing: set[str] = set()
"""Pools whose last polls leased items. The next will most likely too, so they begin with the lock."""


@dataclass(frozen=True)
class Offer:
    key: int
    id: str
    fields: dict[str, Any]
    """The other fields of its `QueryItem`."""
    data: str | None
    metadata: str | None
    expiry: float | None = None


@dataclass(frozen=True)
class Served:
    rest: NextItems
    """The answer without its items."""
    offers: Sequence[Offer] = ()
    pulse: Pulse | None = None
    """Only while the reason is `computing`."""

    @property
    def is_whole(self) -> bool:
        return all(_TOO_LONG not in (offer.data, offer.metadata) for offer in self.offers)


def serve(db: Database, name: str, queries: list[NextQuery]) -> Sequence[Served | ReadOnly]:
    if name not in _leasing:
        # Polls that change nothing need no lock.
        with db.read() as conn:
            if (served := _serve(conn, name, queries, locked=False)) is not None:
                return served
    _leasing.discard(name)
    try:
        with db.write() as conn:
            served = _serve(conn, name, queries, locked=True)
    except ReadOnly as refusal:
        # A poll that leases nothing is still answered, without the job that it would start.
        with db.read() as conn:
            each = [_serve(conn, name, [query], locked=False, may_rank=False) for query in queries]
        return [refusal if one is None else one[0] for one in each]
    assert served is not None
    return served


def _serve(
    conn: Connection, name: str, queries: list[NextQuery], *, locked: bool, may_rank: bool = True
) -> list[Served] | None:
    """Without the lock, None if the polls turn out to need it."""
    pool = pool_store.get(conn, name, lock=locked)
    for query in queries:
        audiences.note_poll(pool, query.annotator)
    live = job_store.live(conn, pool) if any(query.min_version for query in queries) else None
    ranked = live.version if live else 0
    if any((query.min_version or 0) > ranked for query in queries):
        if locked:
            auto_select.consider(conn, pool)
        elif may_rank and auto_select.is_due(conn, pool):
            return None
        if not job_store.is_ranking(conn, pool):
            queries = [query.model_copy(update={"min_version": None}) for query in queries]
    ready = {at: query for at, query in enumerate(queries) if (query.min_version or 0) <= ranked}
    if goals.order_lags(conn, pool) and job_store.is_ranking(conn, pool):
        ready = {}
    if any(query.wait for query in ready.values()) and _is_being_replaced(conn, pool):
        ready = {at: query for at, query in ready.items() if not query.wait}
    allocation = Allocation(
        conn, pool, [Poll(query.annotator, query.limit, query.session) for query in ready.values()]
    )
    assigned = dict(zip(ready, allocation.assigned, strict=True))
    starved = {ready[at].annotator for at, own in assigned.items() if not own}
    wants_more = bool(starved) and not auto_select.waits_for_others(conn, pool)
    if locked:
        allocation.lease()
        auto_select.consider(conn, pool, starved=wants_more)
        if allocation.new:
            _leasing.add(name)
    elif allocation.needs_lock or (may_rank and auto_select.is_due(conn, pool, starved=wants_more)):
        return None
    return _answers(conn, pool, queries, assigned, starved)


def _is_being_replaced(conn: Connection, pool: PoolRecord) -> bool:
    """Whether the live ranking was made under other settings, and the next is on its way."""
    live = job_store.live(conn, pool)
    return (
        live is not None and live.settings_version < pool.edited_version and job_store.is_ranking(conn, pool)
    )


def _answers(
    conn: Connection,
    pool: PoolRecord,
    queries: list[NextQuery],
    assigned: dict[int, Assigned],
    starved: set[str | None],
) -> list[Served]:
    offered = _offers(conn, pool, {key for own in assigned.values() for key in own})
    why = reasons.explain(conn, pool, starved) if starved else {}
    usual = NextItems(data=[], notices=notices.for_poll(conn, pool, None) if offered else [])
    answers, pulse = [], None
    for at, query in enumerate(queries):
        if own := assigned.get(at):
            answers.append(Served(usual, [replace(offered[key], expiry=end) for key, end in own.items()]))
            continue
        rest = reasons.empty(conn, pool, "computing") if own is None else why[query.annotator]
        if waits := bool(query.wait) and rest.reason == "computing":
            pulse = pulse or pulses.of_pools(conn, [pool.id])[0]
        answers.append(Served(rest, pulse=pulse if waits else None))
    return answers


def _offers(conn: Connection, pool: PoolRecord, keys: Collection[int]) -> dict[int, Offer]:
    rows = conn.execute(_OFFERS, {"keys": keys, "version": pool.version}).all() if keys else ()
    found = {row.key: Offer(*row[:-1]) for row in rows}
    if suggested := [row.key for row in rows if row.suggested and not row.pick.get("again")]:
        for key, shown in suggestion_store.to_show(conn, pool, suggested).items():
            found[key].fields["suggestion"] = shown._asdict()
    return found


def completed(db: Database, name: str, served: Served) -> Served:
    """With the long texts too."""
    if served.is_whole:
        return served
    keys = [offer.key for offer in served.offers]
    with db.read() as conn:
        version = pool_store.get(conn, name).version
        room = item_store.fitting(conn, version, keys)
        data, metadata = (item_store.fact_texts(conn, f, version, keys[:room]) for f in ("data", "metadata"))
    whole = [replace(o, data=data.get(o.key), metadata=metadata.get(o.key)) for o in served.offers[:room]]
    return replace(served, offers=whole)


def present(served: Served) -> NextItems:
    texts = (text for offer in served.offers for text in (offer.data, offer.metadata) if text)
    memory.need(sum(memory.weight(text.encode()) for text in texts))
    return served.rest.model_copy(update={"data": [_item(offer) for offer in served.offers]})


def _item(offer: Offer) -> QueryItem:
    data, metadata = (text and json.loads(text) for text in (offer.data, offer.metadata))
    return QueryItem(id=offer.id, data=data, metadata=metadata, lease_expires_at=offer.expiry, **offer.fields)
