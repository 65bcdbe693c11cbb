"""How a job passes from queued to a final state, exactly once.

A claim raises the job's `attempt`, and only the holder of the latest attempt can renew or end it. So a worker
that was frozen and wakes up after its job went to another can publish nothing.
"""

from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.db import Database, announce_job
from nextpick_server.core.sql import Now, advisory_lock, bulk_insert, exists, json_text, one_of
from nextpick_server.core.tables import jobs, results
from nextpick_server.store import artifacts, workers
from nextpick_server.store import job_totals as totals
from nextpick_server.store import jobs as job_store
from nextpick_server.store.jobs import READY, RECORD, JobRecord, held, lock_if_held, lock_pool
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import fairness, parts
from nextpick_server.work.job_kind import Outcome, Part
from nextpick_server.work.kinds import AFTER_ANY_JOB, KINDS

MAX_FAILURES = 3
_CLAIM_LOCK = 0x6E700002
_LAPSED = (jobs.c.state == "running") & (jobs.c.lease_expires_at <= Now())
DUE = READY | _LAPSED
_ANY_DUE = (
    sa.select(jobs.c.seq)
    .where(jobs.c.state.in_(job_store.ACTIVE), one_of(jobs.c.queue, "queues"), DUE)
    .limit(1)
)


def claim(
    db: Database, worker: str, queues: Sequence[str], lease_seconds: float, parent: int | None = None
) -> JobRecord | None:
    """The next job for a worker, or None. With `parent`, only a part of that job."""
    with db.read() as conn:
        if conn.execute(_ANY_DUE, {"queues": queues}).first() is None:
            return None
        mine = jobs.c.queue.in_(queues)
        lapsed = job_store.records(conn, sa.select(*RECORD).where(mine, _LAPSED))
        family = sa.true() if parent is None else jobs.c.parent == parent
        if not lapsed and not exists(conn, mine, family, fairness.open_to(worker)):
            return None
    for job in lapsed:
        retry(db, job, "Its worker stopped answering.", only_if=_LAPSED)
    with db.write() as conn:
        advisory_lock(conn, _CLAIM_LOCK)
        seq = fairness.fairest(conn, worker, queues, parent)
        taken = jobs.update().values(
            state="running",
            attempt=jobs.c.attempt + 1,
            worker=worker,
            lease_expires_at=Now() + lease_seconds,
            started_at=sa.case((jobs.c.phase == parts.JOINING, jobs.c.started_at), else_=Now()),
            progress=0,
            phases=None,
            # If this attempt fails, the next is for whoever is free.
            gpu_until=None,
        )
        taken = taken.where(jobs.c.seq == seq, jobs.c.state == "queued")
        return next(iter(job_store.records(conn, taken.returning(*RECORD))), None)


def renew(
    db: Database,
    job: JobRecord,
    lease_seconds: float,
    progress: float,
    phase: str | None,
    phases: dict[str, float],
) -> bool:
    """False once the job has been cancelled or given to another worker."""
    with db.write() as conn:
        values = {"lease_expires_at": Now() + lease_seconds, "progress": progress, "phase": phase}
        return bool(conn.execute(jobs.update().where(held(job)).values(**values, phases=phases)).rowcount)


def hand_back(db: Database, job: JobRecord) -> None:
    """Queue the job again through no fault of its own."""
    with db.write() as conn:
        conn.execute(jobs.update().where(held(job)).values(state="queued", phase=None))
        announce_job(conn)


def retry(db: Database, job: JobRecord, cause: str, only_if: ColumnElement[bool] | None = None) -> None:
    """Queue the job again after a failure that may not recur, or fail it at the third."""
    where = held(job) if only_if is None else held(job) & only_if
    with db.write() as conn:
        if job.failures + 1 < MAX_FAILURES:
            conn.execute(
                jobs.update().where(where).values(state="queued", phase=None, failures=job.failures + 1)
            )
            announce_job(conn)
        elif pool := lock_pool(conn, job):
            end(conn, pool, where, "failed", error=f"Gave up after {MAX_FAILURES} tries. {cause}")


def worker_died(db: Database, worker: str, cause: str) -> None:
    """Act on a death at once, and with its cause, instead of waiting for the lease to lapse."""
    with db.write() as conn:
        workers.leave(conn, worker)
        running = sa.select(*RECORD).where(jobs.c.state == "running", jobs.c.worker == worker)
        taken = job_store.records(conn, running)
    for job in taken:
        retry(db, job, cause)


def fail(db: Database, job: JobRecord, error: str, phases: dict[str, float]) -> None:
    with db.write() as conn:
        if pool := lock_pool(conn, job):
            end(conn, pool, held(job), "failed", error=error, phases=phases)


def succeed(db: Database, job: JobRecord, outcome: Outcome, phases: Callable[[], dict[str, float]]) -> bool:
    """Commit the results, the live ranking, the timings and the state together."""
    with db.write() as conn:
        if (pool := lock_if_held(conn, job)) is None:
            return False
        # An earlier attempt may have left one.
        parts.drop_pass(conn, jobs.c.parent == job.seq)
        rows = (
            (job.seq, rank, pool.first_key + picked.row, picked.score, json_text(picked.details))
            for rank, picked in enumerate(outcome.results, 1)
        )
        bulk_insert(conn, results, results.c.keys(), rows)
        if outcome.commit is not None:
            outcome.commit(conn, pool)
        if outcome.parts is not None:
            parts.wait_for(conn, pool, job, outcome.parts)
            return True
        end(
            conn,
            pool,
            held(job),
            "succeeded",
            progress=1,
            result_count=len(outcome.results),
            warnings=outcome.warnings,
            diagnostics=outcome.diagnostics,
            output=outcome.output,
            phases=phases(),
        )
        return True


def end(conn: Connection, pool: PoolRecord, where: ColumnElement[bool], state: str, **values: Any) -> None:
    """Give a job its final state. Needs the pool's lock."""
    final = {"state": state, **job_store.ENDED, **values}
    for job in job_store.records(conn, jobs.update().where(where).values(final).returning(*RECORD)):
        if job.parent is None:
            parts.stop(conn, job.seq)
            KINDS[job.kind].on_end(conn, pool, job)
        elif state == "succeeded":
            parts.join_if_complete(conn, job.parent)
        else:
            parent = (jobs.c.seq == job.parent) & jobs.c.state.in_(job_store.ACTIVE)
            end(conn, pool, parent, state, error=job.error)
        if job.kind != parts.PASS.name:
            totals.add(conn, job)
            for follow_up in AFTER_ANY_JOB:
                follow_up(conn, pool, job)


def scatter(db: Database, job: JobRecord, work: bytes, shares: Sequence[Part]) -> bool:
    """Add the parts of a pass to a job that goes on running. False if it is no longer this worker's."""
    if not clear_pass(db, job):
        return False
    with db.write() as conn:
        # Before the pool's lock, which annotators need, since it can have many megabytes.
        artifacts.put(conn, job, work)
        if lock_if_held(conn, job) is None:
            artifacts.drop(conn, job.seq)
            return False
        parts.add(conn, job, job.inputs["pool"], shares)
        return True


def clear_pass(db: Database, job: JobRecord) -> bool:
    with db.write() as conn:
        if is_held := lock_if_held(conn, job) is not None:
            parts.drop_pass(conn, jobs.c.parent == job.seq)
        return is_held
