"""How a job passes from queued to a final state, exactly once.

A claim raises the job's `attempt`, and only the holder of the latest attempt can renew or end it. So a worker
that was frozen and wakes up after its job went to another can publish nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.db import Database, announce_job
from nextpick_server.core.errors import NotFound
from nextpick_server.core.sql import Now, advisory_lock, bulk_insert, json_text
from nextpick_server.core.tables import jobs, results
from nextpick_server.store import job_totals as totals
from nextpick_server.store import picks as pick_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store import ranking, workers
from nextpick_server.store.jobs import READY
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select, webhook_messages
from nextpick_server.work.embedding import runs as embedding

MAX_FAILURES = 3
_CLAIM_LOCK = 0x6E700002
_LAPSED = (jobs.c.state == "running") & (jobs.c.lease_expires_at <= Now())
DUE = READY | _LAPSED


@dataclass(frozen=True)
class Picked:
    row: int
    score: float
    details: dict[str, Any]
    """`explanation`, and `regions` and `prediction` where there are any."""
    arm: str = "active"


@dataclass
class Outcome:
    results: list[Picked] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    diagnostics: dict[str, Any] = field(default_factory=dict)
    output: Any = None
    """JSON for the route that started the job."""
    commit: Callable[[Connection, PoolRecord], None] | None = None
    """Further writes, made under the pool's lock and only if the job is still this worker's."""


def _held(job: Any) -> ColumnElement[bool]:
    return sa.and_(jobs.c.seq == job.seq, jobs.c.attempt == job.attempt, jobs.c.state == "running")


def claim(db: Database, worker: str, queues: Sequence[str], lease_seconds: float) -> Any:
    """The next job for a worker, or None."""
    with db.read() as conn:
        due = sa.select(*jobs.c["seq", "attempt", "failures", "pool_id", "state"]).where(
            jobs.c.queue.in_(queues)
        )
        lapsed = conn.execute(due.where(_LAPSED)).all()
        if not lapsed and conn.execute(due.where(READY).limit(1)).first() is None:
            return None
    for job in lapsed:
        retry(db, job, "Its worker stopped answering.", only_if=_LAPSED)
    with db.write() as conn:
        advisory_lock(conn, _CLAIM_LOCK)
        seq = _fairest(conn, queues)
        taken = jobs.update().where(jobs.c.seq == seq, jobs.c.state == "queued")
        return conn.execute(
            taken.values(
                state="running",
                attempt=jobs.c.attempt + 1,
                worker=worker,
                lease_expires_at=Now() + lease_seconds,
                started_at=Now(),
                progress=0,
            ).returning(jobs)
        ).first()


def _fairest(conn: Connection, queues: Sequence[str]) -> int | None:
    """The oldest job of the pool that has the fewest running and has waited longest for a turn.

    No pool gets every worker, so that another pool's short job never waits behind its long ones.
    """
    mine = jobs.c.queue.in_(queues)
    first = sa.select(jobs.c.pool_id, sa.func.min(jobs.c.seq)).where(READY, mine)
    waiting = dict(conn.execute(first.group_by(jobs.c.pool_id)).all())
    # A chunk of embedding is over in seconds, so those may take every worker.
    long = (jobs.c.state == "running") & (jobs.c.kind != "embed")
    count = sa.select(jobs.c.pool_id, sa.func.count()).where(long, mine)
    running = dict(conn.execute(count.group_by(jobs.c.pool_id)).all())
    turn = sa.select(jobs.c.pool_id, sa.func.max(jobs.c.started_at)).where(jobs.c.pool_id.in_(waiting))
    last_turn = {pool_id: time or 0 for pool_id, time in conn.execute(turn.group_by(jobs.c.pool_id))}
    share = max(1, sum(not set(other.queues).isdisjoint(queues) for other in workers.live(conn)) - 1)
    allowed = [pool_id for pool_id in waiting if running.get(pool_id, 0) < share]
    if not allowed:
        return None
    return int(waiting[min(allowed, key=lambda p: (running.get(p, 0), last_turn.get(p, 0), waiting[p]))])


def renew(db: Database, job: Any, lease_seconds: float, progress: float, phase: str | None) -> bool:
    """False once the job has been cancelled or given to another worker."""
    with db.write() as conn:
        values = {"lease_expires_at": Now() + lease_seconds, "progress": progress, "phase": phase}
        return bool(conn.execute(jobs.update().where(_held(job)).values(values)).rowcount)


def hand_back(db: Database, job: Any) -> None:
    """Queue the job again through no fault of its own."""
    with db.write() as conn:
        conn.execute(jobs.update().where(_held(job)).values(state="queued", phase=None))
        announce_job(conn)


def retry(db: Database, job: Any, cause: str, only_if: ColumnElement[bool] | None = None) -> None:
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
        held = conn.execute(sa.select(jobs).where(jobs.c.state == "running", jobs.c.worker == worker)).all()
    for job in held:
        retry(db, job, cause)


def fail(db: Database, job: Any, error: str, phases: dict[str, float]) -> None:
    with db.write() as conn:
        if pool := _lock_pool(conn, job):
            end(conn, pool, _held(job), "failed", error=error, phases=phases)


def succeed(db: Database, job: Any, outcome: Outcome, phases: Callable[[], dict[str, float]]) -> bool:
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


def go_live(
    conn: Connection, pool: PoolRecord, job: Any, picks: Sequence[Picked], kept_rows: Sequence[int]
) -> None:
    """Serve a job's ranking, unless that of a later job is being served already."""
    if pool.live_job is not None and pool.live_job > job.seq:
        # Its results can still be read and labelled, so its holdout must not be trained on.
        drawn = {key: pick for key, pick in as_offers(pool, job, picks).items() if pick["arm"] == "holdout"}
        pick_store.record(conn, drawn)
        return
    pool_store.save(conn, pool, live_job=job.seq, round=pool.round + 1)
    kept = [pool.first_key + row for row in kept_rows]
    ranking.publish(conn, pool, as_offers(pool, job, picks), kept, job.label_version)


def as_offers(pool: PoolRecord, job: Any, picks: Sequence[Picked]) -> dict[int, dict[str, Any]]:
    common = {"job": job.id, "strategy": job.strategy or job.kind, "round": pool.round}
    return {
        pool.first_key + picked.row: {"arm": picked.arm, "rank": rank, "score": picked.score}
        | common
        | picked.details
        for rank, picked in enumerate(picks, 1)
    }


def end(conn: Connection, pool: PoolRecord, where: ColumnElement[bool], state: str, **values: Any) -> None:
    """Give a job its final state. Needs the pool's lock."""
    final = {"state": state, "finished_at": Now(), "phase": None, "inputs": None, **values}
    job = conn.execute(jobs.update().where(where).values(final).returning(jobs)).first()
    if job is not None:
        totals.add(conn, job)
        webhook_messages.announce(conn, pool, job)
        if state == "succeeded":
            auto_select.consider(conn, pool)
        elif job.kind == "embed":
            embedding.give_up(conn, pool, job.error)


def _lock_pool(conn: Connection, job: Any) -> PoolRecord | None:
    try:
        return pool_store.get(conn, job.pool_id, lock=True)
    except NotFound:
        return None
