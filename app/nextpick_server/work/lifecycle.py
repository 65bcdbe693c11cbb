"""How a job passes from queued to a final state, exactly once.

A claim raises the job's `attempt`, and only the holder of the latest attempt can renew or end it. So a worker
that was frozen and wakes up after its job went to another can publish nothing.
"""

from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.db import Database, announce_job
from nextpick_server.core.errors import NotFound
from nextpick_server.core.sql import Now, advisory_lock, bulk_insert, json_text
from nextpick_server.core.tables import jobs, results
from nextpick_server.store import job_totals as totals
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store import workers
from nextpick_server.store.jobs import READY, RECORD, JobRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.job_kind import Outcome
from nextpick_server.work.kinds import AFTER_ANY_JOB, KINDS

MAX_FAILURES = 3
_CLAIM_LOCK = 0x6E700002
_LAPSED = (jobs.c.state == "running") & (jobs.c.lease_expires_at <= Now())
_BRIEF_KINDS = [name for name, kind in KINDS.items() if kind.brief]
DUE = READY | _LAPSED


def _held(job: JobRecord) -> ColumnElement[bool]:
    return sa.and_(jobs.c.seq == job.seq, jobs.c.attempt == job.attempt, jobs.c.state == "running")


def claim(db: Database, worker: str, queues: Sequence[str], lease_seconds: float) -> JobRecord | None:
    """The next job for a worker, or None."""
    with db.read() as conn:
        mine = jobs.c.queue.in_(queues)
        lapsed = job_store.records(conn, sa.select(*RECORD).where(mine, _LAPSED))
        if not lapsed and conn.execute(sa.select(jobs.c.seq).where(mine, READY).limit(1)).first() is None:
            return None
    for job in lapsed:
        retry(db, job, "Its worker stopped answering.", only_if=_LAPSED)
    with db.write() as conn:
        advisory_lock(conn, _CLAIM_LOCK)
        seq = _fairest(conn, queues)
        taken = (
            jobs.update()
            .where(jobs.c.seq == seq, jobs.c.state == "queued")
            .values(
                state="running",
                attempt=jobs.c.attempt + 1,
                worker=worker,
                lease_expires_at=Now() + lease_seconds,
                started_at=Now(),
                progress=0,
                phases=None,
            )
        )
        return next(iter(job_store.records(conn, taken.returning(*RECORD))), None)


def _fairest(conn: Connection, queues: Sequence[str]) -> int | None:
    """The oldest job of the pool that has the fewest running and has waited longest for a turn.

    No pool gets every worker, so that another pool's short job never waits behind its long ones.
    """
    mine = jobs.c.queue.in_(queues)
    first = sa.select(jobs.c.pool_id, sa.func.min(jobs.c.seq)).where(READY, mine)
    waiting = dict(conn.execute(first.group_by(jobs.c.pool_id)).all())
    long = (jobs.c.state == "running") & jobs.c.kind.not_in(_BRIEF_KINDS)
    count = sa.select(jobs.c.pool_id, sa.func.count()).where(long, mine)
    running = dict(conn.execute(count.group_by(jobs.c.pool_id)).all())
    turn = sa.select(jobs.c.pool_id, sa.func.max(jobs.c.started_at)).where(jobs.c.pool_id.in_(waiting))
    last_turn = {pool_id: time or 0 for pool_id, time in conn.execute(turn.group_by(jobs.c.pool_id))}
    share = max(1, sum(not set(other.queues).isdisjoint(queues) for other in workers.live(conn)) - 1)
    allowed = [pool_id for pool_id in waiting if running.get(pool_id, 0) < share]
    if not allowed:
        return None
    return int(waiting[min(allowed, key=lambda p: (running.get(p, 0), last_turn.get(p, 0), waiting[p]))])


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
        return bool(conn.execute(jobs.update().where(_held(job)).values(**values, phases=phases)).rowcount)


def hand_back(db: Database, job: JobRecord) -> None:
    """Queue the job again through no fault of its own."""
    with db.write() as conn:
        conn.execute(jobs.update().where(_held(job)).values(state="queued", phase=None))
        announce_job(conn)


def retry(db: Database, job: JobRecord, cause: str, only_if: ColumnElement[bool] | None = None) -> None:
    """Queue the job again after a failure that may not recur, or fail it at the third."""
    where = _held(job) if only_if is None else _held(job) & only_if
    with db.write() as conn:
        if job.failures + 1 < MAX_FAILURES:
            conn.execute(
                jobs.update().where(where).values(state="queued", phase=None, failures=job.failures + 1)
            )
            announce_job(conn)
        elif pool := _lock_pool(conn, job):
            end(conn, pool, where, "failed", error=f"Gave up after {MAX_FAILURES} tries. {cause}")


def worker_died(db: Database, worker: str, cause: str) -> None:
    """Act on a death at once, and with its cause, instead of waiting for the lease to lapse."""
    with db.write() as conn:
        workers.leave(conn, worker)
        running = sa.select(*RECORD).where(jobs.c.state == "running", jobs.c.worker == worker)
        held = job_store.records(conn, running)
    for job in held:
        retry(db, job, cause)


def fail(db: Database, job: JobRecord, error: str, phases: dict[str, float]) -> None:
    with db.write() as conn:
        if pool := _lock_pool(conn, job):
            end(conn, pool, _held(job), "failed", error=error, phases=phases)


def succeed(db: Database, job: JobRecord, outcome: Outcome, phases: Callable[[], dict[str, float]]) -> bool:
    """Commit the results, the live ranking, the timings and the state together."""
    with db.write() as conn:
        pool = _lock_pool(conn, job)
        if (
            pool is None
            or conn.execute(sa.select(jobs.c.seq).where(_held(job)).with_for_update()).first() is None
        ):
            return False
        rows = (
            (job.seq, rank, pool.first_key + picked.row, picked.score, json_text(picked.details))
            for rank, picked in enumerate(outcome.results, 1)
        )
        bulk_insert(conn, results, results.c.keys(), rows)
        if outcome.commit is not None:
            outcome.commit(conn, pool)
        end(
            conn,
            pool,
            _held(job),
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
    final = {"state": state, "finished_at": Now(), "phase": None, "inputs": None, **values}
    for job in job_store.records(conn, jobs.update().where(where).values(final).returning(*RECORD)):
        totals.add(conn, job)
        for follow_up in (KINDS[job.kind].on_end, *AFTER_ANY_JOB):
            follow_up(conn, pool, job)


def _lock_pool(conn: Connection, job: JobRecord) -> PoolRecord | None:
    try:
        return pool_store.get(conn, job.pool_id, lock=True)
    except NotFound:
        return None
