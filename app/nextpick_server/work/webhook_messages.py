"""Messages for a pool's webhook. Each is added in the transaction that it tells of, so none is lost."""

import uuid
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json
from sqlalchemy import Connection

from nextpick.schemas.webhooks import Event
from nextpick_server.core.sql import Now, now
from nextpick_server.core.tables import webhook_messages, webhooks
from nextpick_server.store.jobs import RANKING_KINDS, JobRecord
from nextpick_server.store.pools import PoolRecord

_WANTED = sa.select(*webhooks.c["states", "kinds", "events"]).where(
    webhooks.c.pool_id == sa.bindparam("pool_id")
)
_JOB_FIELDS = ("id", "kind", "trigger", "state", "strategy", "result_count", "error")


def announce_job(conn: Connection, pool: PoolRecord, job: JobRecord) -> None:
    wanted = conn.execute(_WANTED, {"pool_id": pool.id}).first()
    names = {job.kind, RANKING_KINDS[0]} if job.kind in RANKING_KINDS else {job.kind}
    if wanted is not None and job.state in wanted.states and not names.isdisjoint(wanted.kinds):
        data = {name: getattr(job, name) for name in _JOB_FIELDS}
        _add(conn, pool, f"job.{job.state}", job.finished_at or now(conn), data)


def announce(conn: Connection, pool: PoolRecord, event: Event, **data: Any) -> None:
    wanted = conn.execute(_WANTED, {"pool_id": pool.id}).first()
    if wanted is not None and event in (wanted.events or ()):
        _add(conn, pool, event, now(conn), data)


def _add(conn: Connection, pool: PoolRecord, kind: str, time: float, data: dict[str, Any]) -> None:
    body = {"type": kind, "timestamp": datetime.fromtimestamp(time, UTC), "data": {"pool": pool.name, **data}}
    message = {"id": f"msg_{uuid.uuid4().hex}", "job_id": data.get("id", ""), "body": to_json(body).decode()}
    conn.execute(webhook_messages.insert().values(pool_id=pool.id, due_at=Now(), **message))
