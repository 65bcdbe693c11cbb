"""Messages for a pool's webhook. Each is added in the transaction that it tells of, so none is lost."""

import uuid

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from nextpick.schemas.fields import Time
from nextpick.schemas.goal_figures import Verdict
from nextpick.schemas.jobs import FinalState
from nextpick.schemas.webhooks import Event
from nextpick_server.core.sql import Now, now
from nextpick_server.core.tables import webhook_messages, webhooks
from nextpick_server.store.jobs import RANKING_KINDS, JobRecord
from nextpick_server.store.pools import PoolRecord

_WANTED = sa.select(*webhooks.c["states", "kinds", "events"]).where(
    webhooks.c.pool_id == sa.bindparam("pool_id")
)


class EndedJob(BaseModel):
    id: str
    pool: str
    kind: str
    trigger: str
    state: FinalState
    strategy: str | None
    result_count: int
    error: str | None


class EndedGoal(BaseModel):
    pool: str
    kind: str
    state: str
    message: str


class LiveModel(BaseModel):
    pool: str
    version: int
    previous: int | None
    promoted: bool


class Message(BaseModel):
    type: str
    timestamp: Time
    data: EndedJob | EndedGoal | LiveModel


def announce(conn: Connection, pool: PoolRecord, job: JobRecord) -> None:
    wanted = conn.execute(_WANTED, {"pool_id": pool.id}).first()
    names = {job.kind, RANKING_KINDS[0]} if job.kind in RANKING_KINDS else {job.kind}
    if wanted is not None and job.state in wanted.states and not names.isdisjoint(wanted.kinds):
        data = EndedJob(pool=pool.name, **vars(job))
        _add(conn, pool, Message(type=f"job.{job.state}", timestamp=job.finished_at, data=data), job.id)


def announce_goal(conn: Connection, pool: PoolRecord, verdict: Verdict) -> None:
    assert pool.settings.goal is not None
    data = EndedGoal(
        pool=pool.name, kind=pool.settings.goal.kind, state=verdict.state, message=verdict.message
    )
    _announce_event(conn, pool, "goal.ended", data)


def announce_model(
    conn: Connection, pool: PoolRecord, version: int, previous: int | None, *, promoted: bool
) -> None:
    data = LiveModel(pool=pool.name, version=version, previous=previous, promoted=promoted)
    _announce_event(conn, pool, "model.live", data)


def _announce_event(conn: Connection, pool: PoolRecord, event: Event, data: EndedGoal | LiveModel) -> None:
    wanted = conn.execute(_WANTED, {"pool_id": pool.id}).first()
    if wanted is not None and event in (wanted.events or ()):
        _add(conn, pool, Message(type=event, timestamp=now(conn), data=data))


def _add(conn: Connection, pool: PoolRecord, message: Message, job_id: str = "") -> None:
    conn.execute(
        webhook_messages.insert().values(
            id=f"msg_{uuid.uuid4().hex}",
            pool_id=pool.id,
            job_id=job_id,
            body=message.model_dump_json(),
            due_at=Now(),
        )
    )
