"""A pool's webhook, and the messages that wait for it."""

import uuid
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.errors import NotFound
from nextpick_server.pools import store
from nextpick_server.pools.store import PoolRecord
from nextpick_server.sql import Now, upsert
from nextpick_server.tables import webhook_messages, webhooks
from nextpick_server.webhooks import targets
from nextpick_server.webhooks.schemas import EndedJob, Message, Webhook, WebhookIn

_PENDING = sa.select(sa.func.count()).where(webhook_messages.c.pool_id == webhooks.c.pool_id)
WITH_PENDING = sa.select(webhooks, _PENDING.scalar_subquery().label("pending"))
_WANTED = sa.select(webhooks.c.states, webhooks.c.kinds).where(webhooks.c.pool_id == sa.bindparam("pool_id"))


def put(conn: Connection, name: str, body: WebhookIn, hosts: Sequence[str]) -> Webhook:
    pool = store.get(conn, name, lock=True)
    targets.allowed(body.url, hosts)
    # Whoever mends a URL or a secret should not wait hours for the next try.
    conn.execute(webhook_messages.update().where(webhook_messages.c.pool_id == pool.id).values(due_at=Now()))
    insert = upsert(conn, webhooks).values(pool_id=pool.id, **body.model_dump())
    conn.execute(insert.on_conflict_do_update(index_elements=["pool_id"], set_=body.model_dump()))
    return get(conn, name)


def get(conn: Connection, name: str) -> Webhook:
    row = conn.execute(WITH_PENDING.where(webhooks.c.pool_id == store.get(conn, name).id)).first()
    if row is None:
        raise NotFound("webhook_not_found", f"The pool {name!r} has no webhook.")
    return Webhook(origin=targets.origin(row.url), **row._asdict())


def delete(conn: Connection, name: str) -> None:
    pool = store.get(conn, name, lock=True)
    for table in (webhook_messages, webhooks):
        conn.execute(table.delete().where(table.c.pool_id == pool.id))


def announce(conn: Connection, pool: PoolRecord, job: Any) -> None:
    """In the transaction that ends the job, so that there is a message if and only if the job has ended."""
    wanted = conn.execute(_WANTED, {"pool_id": pool.id}).first()
    if wanted is None or job.state not in wanted.states or job.kind not in wanted.kinds:
        return
    message = Message(
        type=f"job.{job.state}", timestamp=job.finished_at, data=EndedJob(pool=pool.name, **job._asdict())
    )
    conn.execute(
        webhook_messages.insert().values(
            id=f"msg_{uuid.uuid4().hex}",
            pool_id=pool.id,
            job_id=job.id,
            body=message.model_dump_json(),
            due_at=Now(),
        )
    )
