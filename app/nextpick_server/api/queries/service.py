"""Takes items back, and renews their leases."""

from collections.abc import Iterable
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.queries import LeaseRequest, Released, Renewed, Skipped, SkipRequest
from nextpick_server.core.sql import Now, among, now, upsert
from nextpick_server.core.tables import leases, offers, skips
from nextpick_server.store import item_states, leasing, ranking
from nextpick_server.store import items as item_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select


def _locked_items(conn: Connection, body: LeaseRequest) -> tuple[PoolRecord, dict[int, str]]:
    pool = pool_store.get(conn, body.pool, lock=True)
    return pool, dict(zip(item_store.require_keys(conn, pool, body.ids, "ids"), body.ids, strict=True))


def _own(conn: Connection, body: LeaseRequest, keys: Iterable[int]) -> sa.ColumnElement[bool]:
    return (leases.c.annotator == body.annotator) & among(leases.c.key, keys)


def release(conn: Connection, body: LeaseRequest) -> Released:
    _, ids = _locked_items(conn, body)
    held = conn.execute(sa.select(leases.c.key, leases.c.sessions).where(_own(conn, body, ids))).all()
    others = {key: [one for one in sessions or () if one != body.session] for key, sessions in held}
    ended = {key for key in others if body.session is None or not others[key]}
    conn.execute(leases.delete().where(_own(conn, body, ended)))
    leasing.set_sessions(conn, {(key, body.annotator): others[key] for key in others.keys() - ended})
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


def skip(conn: Connection, body: SkipRequest) -> Skipped:
    pool, ids = _locked_items(conn, body)
    if not ids:
        return Skipped(skipped=[], retired=[])
    insert = upsert(conn, skips).values(annotator=body.annotator, created_at=Now(), note=body.note)
    noted = {"note": sa.func.coalesce(insert.excluded.note, skips.c.note)}
    conn.execute(
        insert.on_conflict_do_update(index_elements=["key", "annotator"], set_=noted),
        [{"key": key} for key in ids],
    )
    conn.execute(leases.delete().where(_own(conn, body, ids)))
    conn.execute(offers.update().where(among(offers.c.key, ids)).values(skipped=True))
    often = sa.select(skips.c.key).where(among(skips.c.key, ids)).group_by(skips.c.key)
    retired = set(conn.execute(often.having(sa.func.count() >= pool.settings.max_skips)).scalars())
    if (experts := pool.settings.experts) and pool.settings.goal is None:
        # Nobody else would ever be offered these.
        reserved = sa.select(offers.c.key).where(among(offers.c.key, ids), offers.c.experts_only)
        by_experts = often.where(skips.c.key.in_(reserved), among(skips.c.annotator, experts))
        retired.update(conn.execute(by_experts.having(sa.func.count() == len(experts))).scalars())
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
