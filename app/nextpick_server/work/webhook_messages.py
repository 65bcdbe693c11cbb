"""The message that tells a pool's webhook of a job's end."""

import uuid

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from nextpick.schemas.fields import Time
from nextpick.schemas.jobs import FinalState
from nextpick_server.core.sql import Now
from nextpick_server.core.tables import webhook_messages, webhooks
from nextpick_server.store.jobs import RANKING_KINDS, JobRecord
from nextpick_server.store.pools import PoolRecord

_WANTED = sa.select(webhooks.c.states, webhooks.c.kinds).where(webhooks.c.pool_id == sa.bindparam("pool_id"))


class EndedJob(BaseModel):
    id: str
    pool: str
    kind: str
    trigger: str
    state: FinalState
    strategy: str | None
    result_count: int
    error: str | None


class Message(BaseModel):
    type: str
    timestamp: Time
    data: EndedJob


def announce(conn: Connection, pool: PoolRecord, job: JobRecord) -> None:
    """In the transaction that ends the job, so that there is a message if and only if the job has ended."""
    wanted = conn.execute(_WANTED, {"pool_id": pool.id}).first()
    names = {job.kind, RANKING_KINDS[0]} if job.kind in RANKING_KINDS else {job.kind}
    if wanted is None or job.state not in wanted.states or names.isdisjoint(wanted.kinds):
        return
    message = Message(
        type=f"job.{job.state}", timestamp=job.finished_at, data=EndedJob(pool=pool.name, **vars(job))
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
