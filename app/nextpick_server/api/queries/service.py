"""Releases and renews an annotator's leases."""

from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.queries import LeaseRequest, Released, Renewed
from nextpick_server.core.sql import among, now
from nextpick_server.core.tables import leases
from nextpick_server.store import items as item_store
from nextpick_server.store import leasing
from nextpick_server.store.pools import PoolRecord


def _own(body: LeaseRequest, keys: Iterable[int]) -> sa.ColumnElement[bool]:
    return (leases.c.annotator == body.annotator) & among(leases.c.key, keys)


def release(conn: Connection, pool: PoolRecord, body: LeaseRequest) -> Released:
    ids = item_store.ids_by_key(conn, pool, body.ids)
    held = conn.execute(sa.select(leases.c.key, leases.c.sessions).where(_own(body, ids))).all()
    others = {key: [one for one in sessions or () if one != body.session] for key, sessions in held}
    ended = {key for key in others if body.session is None or not others[key]}
    conn.execute(leases.delete().where(_own(body, ended)))
    leasing.set_sessions(conn, {(key, body.annotator): others[key] for key in others.keys() - ended})
    return Released(released=[item for key, item in ids.items() if key in ended])


def renew(conn: Connection, pool: PoolRecord, body: LeaseRequest) -> Renewed:
    """A lapsed lease is renewed too, as long as nobody else has been given the item."""
    ids = item_store.ids_by_key(conn, pool, body.ids)
    expiry = now(conn) + pool.settings.lease_seconds
    update = leases.update().where(_own(body, ids)).values(expires_at=expiry)
    kept = set(conn.scalars(update.returning(leases.c.key)))
    return Renewed(
        renewed=[item for key, item in ids.items() if key in kept],
        lost=[item for key, item in ids.items() if key not in kept],
        lease_expires_at=expiry,
    )
