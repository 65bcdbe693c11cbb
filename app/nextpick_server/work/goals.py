"""A goal's steps. Each is a `select` job that judges the goal, and then fills the queue for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.goal_figures import Verdict
from nextpick_server.core.tables import label_events
from nextpick_server.store import goals as goal_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import ranking
from nextpick_server.store.jobs import JobBrief, JobRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.job_kind import Picked
from nextpick_server.work.rankings import SELECT, go_live


@dataclass(frozen=True)
class Step:
    after: int
    """The step whose record the job read."""
    goal: dict[str, Any]
    basis: list[int]
    done_count: int
    verdict: Verdict
    memory: dict[str, Any]
    picks: Sequence[Picked]
    kept_rows: Sequence[int]
    store: Callable[[Connection, PoolRecord], None]
    """Writes the goal's model and audit, and may add to `verdict`."""


def is_step(pool: PoolRecord, job: JobRecord) -> bool:
    """A caller's job with a strategy, filter or ids of its own only ranks, as in a pool without a goal."""
    settings = pool.settings
    return (
        settings.goal is not None
        and job.strategy == settings.strategy
        and SELECT.inputs_of(job).only is None
        and job.filter == settings.model_dump()["filter"]
    )


def wants_step(conn: Connection, pool: PoolRecord, live: JobBrief, *, starved: bool, asked: bool) -> bool:
    """For a pool with no job under way, whose `live` ranking is not stale."""
    progress = goal_store.get(conn, pool)
    if progress is None or progress.basis is None:
        return True
    is_idle = progress.job == live.seq and not live.result_count
    if (is_idle or asked) and not goal_store.is_current(conn, pool, progress):
        return True
    if is_idle:
        return False
    return starved or ranking.tally(conn, pool).fresh <= live.result_count // 2


def order_lags(conn: Connection, pool: PoolRecord) -> bool:
    """Whether the queue's order has missed more of some annotator's answers than the goal allows."""
    goal = pool.settings.goal
    if goal is None or goal.most_unlearned is None or (live := job_store.live(conn, pool)) is None:
        return False
    if live.settings_version != pool.settings_version:
        return True
    if pool.label_version - live.label_version <= goal.most_unlearned:
        return False
    event = label_events.c
    since = sa.select(event.annotator).where(event.pool_id == pool.id, event.since > live.label_version)
    ahead = since.group_by(event.annotator).having(sa.func.count() > goal.most_unlearned)
    return conn.execute(ahead.limit(1)).first() is not None


def publish(conn: Connection, pool: PoolRecord, job: JobRecord, step: Step) -> None:
    """Of two steps that ran side by side only the first to end counts, so no audit begins twice."""
    before = goal_store.get(conn, pool)
    overtaken = (before.step if before else 0) != step.after or (pool.live_job or 0) > job.seq
    if overtaken or pool.settings.model_dump(mode="json")["goal"] != step.goal:
        return
    step.store(conn, pool)
    reached = step.verdict.state == "reached"
    goal_store.save(
        conn,
        pool,
        job=job.seq,
        goal=step.goal,
        basis=step.basis,
        reached=reached,
        done_count=step.done_count,
        verdict=step.verdict.model_dump(mode="json"),
        memory=step.memory,
    )
    go_live(conn, pool, job, step.picks, step.kept_rows)
    if reached:
        ranking.close(conn, pool)
    elif before is not None and before.reached:
        ranking.follow_membership(conn, pool)
