"""Decides when a pool with `auto_select` needs its next job."""

from contextlib import suppress

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.fields import MAX_BATCH
from nextpick_server.core.db import Database
from nextpick_server.core.errors import NotFound
from nextpick_server.core.sql import Now, now
from nextpick_server.core.tables import jobs, label_events, pools
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store import ranking
from nextpick_server.store.jobs import JobBrief
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import goals
from nextpick_server.work.rankings import SELECT, STEP, SelectInputs
from nextpick_server.work.strategies import resolve_params

RETRY_SECONDS = 30
"""How long to wait, while the pool stays as it is, after an automatic job failed or was cancelled."""
TRICKLE_JOBS, TRICKLE_SECONDS = 5, 60
_PAUSE_SECONDS = 1
_LONG_RANKING = 1000
_JOBS_AHEAD = 4
_LEAST_AHEAD, _MOST_AHEAD = 5, 10
"""Items for each annotator, by which a crowd lengthens a ranking. The least is for a goal, whose next step
may train several models though the last trained none."""


def is_current(pool: PoolRecord, job: JobBrief) -> bool:
    return not _reshaped(pool, job) and pool.label_version == job.label_version


def is_stale(pool: PoolRecord, job: JobBrief) -> bool:
    changes = pool.label_version - job.label_version
    goal = pool.settings.goal
    tolerated = 1 if goal and goal.most_unlearned else max(1, pool.settings.batch_size // 2)
    return _reshaped(pool, job) or changes >= tolerated


def _reshaped(pool: PoolRecord, job: JobBrief) -> bool:
    return (pool.version, pool.settings_version) != (job.version, job.settings_version)


def found_nothing(pool: PoolRecord, job: JobBrief) -> bool:
    """Whether the service's own last job showed that another would pick nothing."""
    return (
        job.trigger == "auto" and job.state == "succeeded" and not job.result_count and is_current(pool, job)
    )


def waits_for_others(conn: Connection, pool: PoolRecord) -> bool:
    """Whether another job would only offer again what is meant for certain annotators."""
    if not ranking.is_all_restricted(conn, pool):
        return False
    return (live := job_store.live(conn, pool)) is not None and is_current(pool, live)


def is_due(conn: Connection, pool: PoolRecord, *, starved: bool = False, asked: bool = False) -> bool:
    """`starved` says that an annotator has just got nothing, and `asked` that someone waits for the goal."""
    has_goal = pool.settings.goal is not None
    # A goal is judged once more after the last label.
    if not pool.settings.auto_select or not (pool.item_count if has_goal else pool.remaining):
        return False
    last = job_store.latest_ranking(conn, pool.id)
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
        if resting or job_store.is_ranking(conn, pool):
            return False
    live = last if last.seq == pool.live_job else job_store.live(conn, pool)
    if live is None or (is_stale(pool, live) and not _is_too_soon(conn, pool, live)):
        return True
    if has_goal:
        return goals.wants_step(conn, pool, live, starved=starved, asked=asked)
    if not starved and _is_hardly_touched(conn, pool, live):
        return False
    offered = ranking.tally(conn, pool)
    return pool.remaining > offered.offered and (starved or offered.fresh <= live.result_count // 2)


def _is_too_soon(conn: Connection, pool: PoolRecord, live: JobBrief) -> bool:
    """Under a goal that learns from every answer, those that come in a burst share a step."""
    most = pool.settings.goal and pool.settings.goal.most_unlearned
    if not most or _reshaped(pool, live) or pool.label_version - live.label_version > most:
        return False
    return now(conn) < (live.finished_at or 0) + _PAUSE_SECONDS


def _is_hardly_touched(conn: Connection, pool: PoolRecord, live: JobBrief) -> bool:
    """Spares counting a long ranking. If skips use one up, it is replaced only once a poll finds it empty."""
    if live.result_count <= _LONG_RANKING:
        return False
    held, _ = ranking.crowd(conn, pool)
    return pool.label_version - live.label_version + held < live.result_count // 2


def after_job(conn: Connection, pool: PoolRecord, job: JobBrief) -> None:
    if job.state == "succeeded":
        consider_unhurried(conn, pool)


def consider(conn: Connection, pool: PoolRecord, *, starved: bool = False, asked: bool = False) -> None:
    """Start the next job if it is due. Needs the pool's lock."""
    if is_due(conn, pool, starved=starved, asked=asked):
        _start(conn, pool)


def consider_unhurried(conn: Connection, pool: PoolRecord) -> None:
    """The same when no annotator is asking, as after a snapshot."""
    if not _trickles(conn, pool):
        consider(conn, pool)


def _trickles(conn: Connection, pool: PoolRecord) -> bool:
    """Whether snapshots alone have started many jobs lately. The next waits for a poll or for `catch_up`."""
    started = sa.select(sa.func.count()).where(
        jobs.c.pool_id == pool.id,
        job_store.ranks(jobs.c.kind),
        jobs.c.trigger == "auto",
        jobs.c.version < pool.version,
        jobs.c.label_version == pool.label_version,
        jobs.c.settings_version == pool.settings_version,
        jobs.c.created_at > Now() - TRICKLE_SECONDS,
    )
    return pool.settings.auto_select and conn.execute(started).scalar_one() >= TRICKLE_JOBS


def catch_up(db: Database) -> None:
    """Start the jobs that were put off while snapshots trickled in."""
    behind = (
        sa.select(pools.c.id)
        .join(jobs, jobs.c.seq == pools.c.live_job)
        .where(jobs.c.trigger == "auto", jobs.c.version < pools.c.version, pools.c.name.is_not(None))
        .where(jobs.c.finished_at > Now() - 10 * TRICKLE_SECONDS)
    )
    with db.read() as conn:
        found = [pool_store.get(conn, pool_id) for pool_id in conn.scalars(behind).all()]
        due = [
            pool.id
            for pool in found
            if (last := job_store.latest_ranking(conn, pool.id))
            and last.state == "succeeded"
            and not _trickles(conn, pool)
            and is_due(conn, pool)
        ]
    for pool_id in due:
        with suppress(NotFound), db.write() as conn:
            consider(conn, pool_store.get(conn, pool_id, lock=True))


def _crowds_need(conn: Connection, pool: PoolRecord, fresh: int) -> int:
    """Enough items for a crowd until the ranking after the next is ready.

    What the crowd takes during the next job may be among its picks. The rest must last through the job after
    it, which may be slower.
    """
    if (live := job_store.live(conn, pool)) is None or live.finished_at is None:
        return 0
    taken = max(live.result_count - fresh, pool.label_version - live.label_version)
    during_a_job = taken * (live.finished_at - live.created_at) / max(now(conn) - live.created_at, 0.001)
    # A crowd that has run dry holds nothing.
    others = max(ranking.crowd(conn, pool)[1], _annotators_during(conn, pool, live), 1) - 1
    least = _LEAST_AHEAD * others if pool.settings.goal else 0
    return min(max(round(_JOBS_AHEAD * during_a_job), least), _MOST_AHEAD * others)


def _annotators_during(conn: Connection, pool: PoolRecord, job: JobBrief) -> int:
    event = label_events.c
    query = sa.select(sa.func.count(event.annotator.distinct())).where(
        event.pool_id == pool.id,
        event.since.between(job.label_version + 1, job.label_version + MAX_BATCH),
        event.created_at <= job.finished_at,
        event.source == "labels",
    )
    return conn.execute(query).scalar_one()


def _start(conn: Connection, pool: PoolRecord) -> None:
    settings, offered = pool.settings, ranking.tally(conn, pool)
    need = _crowds_need(conn, pool, offered.fresh)
    (STEP if settings.goal else SELECT).enqueue(
        conn,
        pool,
        SelectInputs(ranking.in_progress(conn, pool), crowds_need=need),
        trigger="auto",
        strategy=settings.strategy,
        params=resolve_params(settings.strategy, settings.params, settings.task),
        batch_size=min(MAX_BATCH, max(settings.batch_size, offered.leased, need)),
        filter=settings.model_dump()["filter"],
    )
