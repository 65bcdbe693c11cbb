"""Job rows: making them, finding them and removing them."""

import secrets
import uuid
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core import logs
from nextpick_server.core.db import announce_job
from nextpick_server.core.errors import TooMany
from nextpick_server.core.sql import Now, among
from nextpick_server.core.tables import jobs, results
from nextpick_server.store.embedding_runs import holds_up
from nextpick_server.store.pool_settings import PoolSettings
from nextpick_server.store.pools import PoolRecord

ACTIVE = ("queued", "running")
WAITING = "waiting_for_embeddings"
READY = (jobs.c.state == "queued") & jobs.c.phase.is_distinct_from(WAITING)
SUMMARY = [column for column in jobs.c if column.name not in ("inputs", "output")]

_BRIEF = sa.select(
    *jobs.c["seq", "id", "state", "trigger", "strategy", "result_count", "finished_at"],
    *jobs.c["version", "label_version", "settings_version"],
)
_LIVE = _BRIEF.where(jobs.c.seq == sa.bindparam("seq"))
_LATEST = (
    _BRIEF.where(jobs.c.pool_id == sa.bindparam("pool_id"), jobs.c.kind == sa.bindparam("kind"))
    .order_by(jobs.c.seq.desc())
    .limit(1)
)
_COMING = _BRIEF.where(
    jobs.c.pool_id == sa.bindparam("pool_id"),
    jobs.c.kind == "select",
    jobs.c.seq > sa.bindparam("live"),
    jobs.c.state.in_(ACTIVE),
).limit(1)


def latest(conn: Connection, pool_id: int, kind: str) -> Any:
    return conn.execute(_LATEST, {"pool_id": pool_id, "kind": kind}).first()


def live(conn: Connection, pool: PoolRecord) -> Any:
    """The job whose ranking is being served, if any."""
    return None if pool.live_job is None else conn.execute(_LIVE, {"seq": pool.live_job}).first()


def is_ranking(conn: Connection, pool: PoolRecord) -> bool:
    """Whether a job that is on its way will replace the live ranking. It need not be the latest."""
    return conn.execute(_COMING, {"pool_id": pool.id, "live": pool.live_job or 0}).first() is not None


def refuse_if_backed_up(conn: Connection, pool: PoolRecord, limit: int) -> None:
    queued = sa.select(sa.func.count()).where(jobs.c.state == "queued", jobs.c.pool_id == pool.id)
    if conn.execute(queued).scalar_one() >= limit:
        raise TooMany(
            "too_many_jobs", f"The pool has {limit:,} jobs queued, which is the limit.", retry_after=5
        )


def enqueue(
    conn: Connection,
    pool: PoolRecord,
    kind: str,
    *,
    trigger: str = "request",
    strategy: str | None = None,
    params: Mapping[str, Any] | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    filter: Mapping[str, Any] | None = None,
    queue: str | None = None,
    **inputs: Any,
) -> str:
    """Add a job that will read the pool as it is now, and return its id. Needs the pool's lock.

    `params` are shown to callers. `inputs` are JSON values for the worker alone.
    """
    job_id = uuid.uuid4().hex
    pinned = vars(pool) | {"settings": pool.settings.model_dump(mode="json")}
    waits = kind == "select" and strategy is not None and holds_up(conn, pool, strategy, trigger)
    conn.execute(
        jobs.insert().values(
            id=job_id,
            pool_id=pool.id,
            kind=kind,
            trigger=trigger,
            queue=queue or pool.settings.queue,
            strategy=strategy,
            params=params or {},
            batch_size=batch_size,
            seed=secrets.randbits(31) if seed is None else seed,
            filter=filter,
            version=pool.version,
            label_version=pool.label_version,
            settings_version=pool.settings_version,
            state="queued",
            phase=WAITING if waits else None,
            request_id=logs.request_id.get(),
            created_at=Now(),
            inputs={"pool": pinned, **inputs},
        )
    )
    announce_job(conn)
    return job_id


def release(conn: Connection, pool: PoolRecord, up_to: int | None = None) -> None:
    """Let jobs that wait for embeddings run on the pool as it is now: all, or those of versions `up_to`."""
    waiting = sa.select(jobs.c.seq, jobs.c.inputs).where(
        jobs.c.pool_id == pool.id, jobs.c.state == "queued", jobs.c.phase == WAITING
    )
    for seq, inputs in conn.execute(
        waiting if up_to is None else waiting.where(jobs.c.version <= up_to)
    ).all():
        pinned = vars(pool) | {name: inputs["pool"][name] for name in ("settings", "settings_version")}
        versions = {"version": pool.version, "label_version": pool.label_version}
        update = jobs.update().where(jobs.c.seq == seq)
        conn.execute(update.values(phase=None, inputs=inputs | {"pool": pinned}, **versions))
        announce_job(conn)


def pinned_pool(inputs: Mapping[str, Any]) -> PoolRecord:
    """The pool as it was when a job was made."""
    pinned = inputs["pool"]
    return PoolRecord(**pinned | {"settings": PoolSettings.model_validate(pinned["settings"])})


def drop(conn: Connection, where: ColumnElement[bool]) -> None:
    if gone := conn.execute(jobs.delete().where(where).returning(jobs.c.seq)).scalars().all():
        conn.execute(results.delete().where(among(conn, results.c.job_seq, gone)))
