"""A pool's webhook, and the messages that wait for it."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.webhooks import Webhook, WebhookIn
from nextpick_server.api.webhooks import targets
from nextpick_server.core.errors import NotFound
from nextpick_server.core.sql import Now, upsert
from nextpick_server.core.tables import webhook_messages, webhooks
from nextpick_server.store import pools as pool_store

_PENDING = sa.select(sa.func.count()).where(webhook_messages.c.pool_id == webhooks.c.pool_id)
WITH_PENDING = sa.select(webhooks, _PENDING.scalar_subquery().label("pending"))


def put(conn: Connection, name: str, body: WebhookIn, hosts: Sequence[str]) -> Webhook:
    pool = pool_store.get(conn, name, lock=True)
    targets.allowed(body.url, hosts)
    # Whoever mends a URL or a secret should not wait hours for the next try.
    conn.execute(webhook_messages.update().where(webhook_messages.c.pool_id == pool.id).values(due_at=Now()))
    insert = upsert(conn, webhooks).values(pool_id=pool.id, **body.model_dump())
    conn.execute(insert.on_conflict_do_update(index_elements=["pool_id"], set_=body.model_dump()))
    return get(conn, name)


def get(conn: Connection, name: str) -> Webhook:
    row = conn.execute(WITH_PENDING.where(webhooks.c.pool_id == pool_store.get(conn, name).id)).first()
    if row is None:
        raise NotFound("webhook_not_found", f"The pool {name!r} has no webhook.")
    return Webhook(origin=targets.origin(row.url), **row._asdict())


def delete(conn: Connection, name: str) -> None:
    pool = pool_store.get(conn, name, lock=True)
    for table in (webhook_messages, webhooks):
        conn.execute(table.delete().where(table.c.pool_id == pool.id))
