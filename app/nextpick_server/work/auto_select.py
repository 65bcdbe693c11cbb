"""Decides when a pool with `auto_select` needs its next job."""

from sqlalchemy import Connection

from nextpick_server.core.fields import MAX_BATCH
from nextpick_server.core.sql import now
from nextpick_server.store import jobs as job_store
from nextpick_server.store import ranking
from nextpick_server.store.jobs import JobBrief
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import goals
from nextpick_server.work.rankings import SELECT, SelectInputs, is_ranking
from nextpick_server.work.strategies import resolve_params

RETRY_SECONDS = 30
"""How long to wait, while the pool stays as it is, after an automatic job failed or was cancelled."""


def is_current(pool: PoolRecord, job: JobBrief) -> bool:
    return not _reshaped(pool, job) and pool.label_version == job.label_version


def is_stale(pool: PoolRecord, job: JobBrief) -> bool:
    changes = pool.label_version - job.label_version
    return _reshaped(pool, job) or changes >= max(1, pool.settings.batch_size // 2)


def _reshaped(pool: PoolRecord, job: JobBrief) -> bool:
    return (pool.version, pool.settings_version) != (job.version, job.settings_version)


def found_nothing(pool: PoolRecord, job: JobBrief) -> bool:
    """Whether the service's own last job showed that another would pick nothing."""
    return (
        job.trigger == "auto" and job.state == "succeeded" and not job.result_count and is_current(pool, job)
    )


def is_due(conn: Connection, pool: PoolRecord, *, starved: bool = False) -> bool:
    """`starved` says that an annotator has just asked and got nothing."""
    has_goal = pool.settings.goal is not None
    # A goal is judged once more after the last label.
    if not pool.settings.auto_select or not (pool.item_count if has_goal else pool.remaining):
        return False
    last = job_store.latest(conn, pool.id, SELECT.name)
    if last is None:
        return True
    if last.state in job_store.ACTIVE or (found_nothing(pool, last) and not has_goal):
        return False
    if last.state != "succeeded":
        resting = (
            last.trigger == "auto"
            and not is_stale(pool, last)
            and now(conn) < (last.finished_at or 0) + RETRY_SECONDS
        )
        if resting or is_ranking(conn, pool):
            return False
    live = last if last.seq == pool.live_job else job_store.live(conn, pool)
    if live is None or is_stale(pool, live):
        return True
    if has_goal:
        return goals.wants_step(conn, pool, live, starved=starved)
    offered = ranking.tally(conn, pool)
    return pool.remaining > offered.offered and (starved or offered.fresh <= live.result_count // 2)


def after_job(conn: Connection, pool: PoolRecord, job: JobBrief) -> None:
    if job.state == "succeeded":
        consider(conn, pool)


def consider(conn: Connection, pool: PoolRecord, *, starved: bool = False) -> None:
    """Start the next job if it is due. Needs the pool's lock."""
    if not is_due(conn, pool, starved=starved):
        return
    settings = pool.settings
    # A crowd that holds more than a batch would drain the next one before the one after is ready.
    batch_size = min(MAX_BATCH, max(settings.batch_size, ranking.tally(conn, pool).leased))
    SELECT.enqueue(
        conn,
        pool,
        SelectInputs(pending=[key - pool.first_key for key in ranking.in_progress(conn, pool)]),
        trigger="auto",
        strategy=settings.strategy,
        params=resolve_params(settings.strategy, settings.params, settings.task),
        batch_size=batch_size,
        filter=settings.model_dump()["filter"],
    )
