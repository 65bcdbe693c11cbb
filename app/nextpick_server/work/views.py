"""Views of a pool that a worker computes. Reading one starts the job that brings it up to date."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.views import View
from nextpick_server.core import tables
from nextpick_server.core.db import Database, ReadOnly
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import now
from nextpick_server.core.tables import jobs
from nextpick_server.store import artifacts, layers, notices
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.jobs import JobRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select
from nextpick_server.work.job_kind import Outcome
from nextpick_server.work.kinds import KINDS

T = TypeVar("T")

REST = 10
"""Unless somebody waits for it, a view is left alone for so many times as long as it took to compute."""
_HAS_OUTPUT = jobs.c.output.is_not(None)


Obstacle = Callable[[Connection, PoolRecord], Conflict | None]
"""Says why something cannot be computed for a pool, if that is so."""


def lacks_embeddings(conn: Connection, pool: PoolRecord) -> Conflict | None:
    if layers.embedding(conn, pool) or run_store.is_running(conn, pool):
        return None
    return Conflict("no_embeddings", "This needs embeddings, and the pool has none yet.")


def cannot_classify(conn: Connection, pool: PoolRecord) -> Conflict | None:
    if pool.task.label == "class":
        return lacks_embeddings(conn, pool)
    detail = f"This needs a classification pool, and the task of this one is {pool.task.name}."
    return Conflict("unsupported_task", detail)


def cannot_train(conn: Connection, pool: PoolRecord) -> Conflict | None:
    if pool.task.has_model:
        return lacks_embeddings(conn, pool)
    return Conflict("unsupported_task", f"No model can be trained for a {pool.task.name} pool.")


@dataclass(frozen=True)
class Kind:
    name: str
    """Also that of the kind of job that computes it."""
    obstacle: Obstacle
    shows_ranking: bool = False
    reads_labels: bool = True
    """If not, only a change of the items makes it stale."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """Of its job. A result that was computed with others is stale."""


def outcome(
    job: JobRecord,
    output: Any,
    artifact: bytes | None = None,
    also: Callable[[Connection], None] | None = None,
) -> Outcome:
    """Of a view's job. Only the newest output is kept, and an erasure removes that too."""

    def drop_older(conn: Connection, pool: PoolRecord) -> None:
        older = (jobs.c.pool_id == pool.id) & (jobs.c.kind == job.kind) & (jobs.c.seq < job.seq)
        conn.execute(jobs.update().where(older, _HAS_OUTPUT).values(output=None))
        if artifact is not None:
            replaced = tables.artifacts.c.job_seq.in_(sa.select(jobs.c.seq).where(older))
            conn.execute(tables.artifacts.delete().where(replaced))
            artifacts.put(conn, job, artifact)
        if also is not None:
            also(conn)

    return Outcome(
        output=output, commit=drop_older, diagnostics={"class_epoch": job.inputs["pool"]["class_epoch"]}
    )


@dataclass(frozen=True)
class Status:
    done: JobRecord | None
    """The job with the last usable result, if any."""
    stale: bool
    job: str | None
    error: str | None
    settled: bool
    """Waiting longer would bring nothing."""
    due: bool


class Follower:
    """One request's interest in a view. It never has more than one job of its kind under way in a pool."""

    def __init__(self, db: Database, name: str, kind: Kind, *, waiting: bool) -> None:
        self._db, self._name, self._kind, self._waiting = db, name, kind, waiting
        self._since: float | None = None

    def look(self) -> Status:
        with self._db.read() as conn:
            status = self._status(conn, pool_store.get(conn, self._name))
        if not status.due:
            return status
        with suppress(ReadOnly), self._db.write() as conn:
            pool = pool_store.get(conn, self._name, lock=True)
            if self._status(conn, pool).due:
                KINDS[self._kind.name].enqueue(
                    conn, pool, trigger="auto", params=self._kind.params, seed=pool.settings.seed
                )
            return self._status(conn, pool)
        # No job can start, so the last result must do.
        return replace(status, settled=True)

    def read(self, present: Callable[[Connection, PoolRecord, Any], T | None]) -> View[T]:
        """`present` turns the job's output, or None if there is none, into the result."""
        with self._db.read() as conn:
            pool = pool_store.get(conn, self._name)
            status = self._status(conn, pool)
            found = notices.of_pool(conn, pool) if status.job else []
            return View(
                result=present(conn, pool, status.done and _output(conn, status.done)),
                computed_at=status.done and status.done.finished_at,
                stale=status.stale,
                job=status.job,
                error=status.error,
                notices=[one for one in found if one.code == "no_worker"],
            )

    def _status(self, conn: Connection, pool: PoolRecord) -> Status:
        time = now(conn)
        self._since = self._since or time
        if refusal := self._kind.obstacle(conn, pool):
            # For another task nothing is missing: the view is refused, or is whole without a worker's part.
            error = None if refusal.code == "unsupported_task" else refusal.detail
            return Status(None, error is not None, None, error, settled=True, due=False)
        last, done = (last_job(conn, pool, self._kind.name, with_result=only) for only in (False, True))
        renamed = done and names_changed(pool, done.diagnostics["class_epoch"], done.settings_version)
        if renamed and self._kind.reads_labels:
            done = None
        as_asked = done if done and self._kind.params.items() <= done.params.items() else None
        # Without labels to follow, a job is under way only because someone has asked for another result.
        awaited = not self._kind.reads_labels and last is not None and last.state in job_store.ACTIVE
        stale = as_asked is None or awaited or not self._is_current(conn, pool, as_asked)
        # While labels keep coming no result is ever current, so one as new as the request must do.
        settled = not stale or (as_asked is not None and as_asked.created_at > self._since)
        if last is None:
            return Status(done, stale, None, None, settled, due=True)
        if last.state in job_store.ACTIVE:
            return Status(done, stale, last.id, None, settled, due=False)
        ended = last.finished_at or time
        if last.state != "succeeded" and time < ended + auto_select.RETRY_SECONDS:
            return Status(done, stale, None, last.error or "The job was cancelled.", settled=True, due=False)
        rested = time >= ended + REST * (ended - (last.started_at or ended))
        return Status(
            done, stale, None, None, settled, due=not settled and (self._waiting or rested or not as_asked)
        )

    def _is_current(self, conn: Connection, pool: PoolRecord, job: JobRecord) -> bool:
        if not self._kind.reads_labels:
            return job.version == pool.version
        live = job_store.live(conn, pool) if self._kind.shows_ranking else None
        return auto_select.is_current(pool, job) and (
            live is None or (live.finished_at or 0) <= job.created_at
        )


def last_job(conn: Connection, pool: PoolRecord, kind: str, *, with_result: bool = False) -> JobRecord | None:
    query = sa.select(*job_store.RECORD).where(jobs.c.pool_id == pool.id, jobs.c.kind == kind)
    query = query.where(_HAS_OUTPUT) if with_result else query
    return next(iter(job_store.records(conn, query.order_by(jobs.c.seq.desc()).limit(1))), None)


def _output(conn: Connection, job: JobRecord) -> Any:
    return conn.execute(sa.select(jobs.c.output).where(jobs.c.seq == job.seq)).scalar_one()


def last_result(conn: Connection, pool: PoolRecord, kind: str) -> tuple[JobRecord, Any] | None:
    """The job and its output, however stale. It starts no job."""
    job = last_job(conn, pool, kind, with_result=True)
    return None if job is None else (job, _output(conn, job))


def names_changed(pool: PoolRecord, class_epoch: int, settings_version: int) -> bool:
    """Whether classes may have been renamed or merged since. One that a label added moves only the epoch."""
    return pool.class_epoch != class_epoch and pool.settings_version != settings_version
