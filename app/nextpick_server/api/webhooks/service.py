"""A pool's webhook, and the messages that wait for it."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.webhooks import Webhook, WebhookIn
from nextpick_server.api.webhooks import targets
from nextpick_server.core.errors import NotFound
from nextpick_server.core.sql import Now, put_row
from nextpick_server.core.tables import webhook_messages, webhooks
from nextpick_server.store.pools import PoolRecord

_PENDING = sa.select(sa.func.count()).where(webhook_messages.c.pool_id == webhooks.c.pool_id)
WITH_PENDING = sa.select(webhooks, _PENDING.scalar_subquery().label("pending"))


def put(conn: Connection, pool: PoolRecord, body: WebhookIn, hosts: Sequence[str]) -> Webhook:
    targets.allowed(body.url, hosts)
    # Whoever mends a URL or a secret should not wait hours for the next try.
    conn.execute(webhook_messages.update().where(webhook_messages.c.pool_id == pool.id).values(due_at=Now()))
    put_row(conn, webhooks, pool_id=pool.id, **body.model_dump())
    return get(conn, pool)


def get(conn: Connection, pool: PoolRecord) -> Webhook:
    row = conn.execute(WITH_PENDING.where(webhooks.c.pool_id == pool.id)).first()
    if row is None:
        raise NotFound("webhook_not_found", f"The pool {pool.name!r} has no webhook.")
    return Webhook(origin=targets.origin(row.url), **row._asdict())


def delete(conn: Connection, pool: PoolRecord) -> None:
    for table in (webhook_messages, webhooks):
        conn.execute(table.delete().where(table.c.pool_id == pool.id))
