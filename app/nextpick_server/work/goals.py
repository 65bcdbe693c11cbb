"""A goal's steps. Each is a job that judges the goal, and then fills the queue for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.goal_figures import Verdict
from nextpick_server.core.tables import label_events
from nextpick_server.store import goals as goal_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import ranking
from nextpick_server.store.goals import Basis
from nextpick_server.store.jobs import JobBrief, JobRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import webhook_messages
from nextpick_server.work.job_kind import Picked
from nextpick_server.work.rankings import go_live


@dataclass(frozen=True)
class Step:
    basis: Basis
    done_count: int
    verdict: Verdict
    state: dict[str, Any]
    """The rule's own."""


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
    if live.settings_version < pool.edited_version:
        return True
    if pool.label_version - live.label_version <= goal.most_unlearned:
        return False
    event = label_events.c
    since = sa.select(event.annotator).where(event.pool_id == pool.id, event.since > live.label_version)
    ahead = since.group_by(event.annotator).having(sa.func.count() > goal.most_unlearned)
    return conn.execute(ahead.limit(1)).first() is not None


def is_overtaken(conn: Connection, pool: PoolRecord, job: JobRecord, after: int) -> bool:
    """For a job that read the record of the step `after`.

    Of two steps that ran side by side only the first to end counts, so no audit begins twice.
    """
    before, seen = goal_store.get(conn, pool), job_store.pinned_pool(job.inputs)
    return (
        (before.step if before else 0) != after
        or (pool.live_job or 0) > job.seq
        or pool.settings.goal != seen.settings.goal
        or (pool.class_epoch != seen.class_epoch and pool.edited_version != seen.edited_version)
    )


def publish(
    conn: Connection,
    pool: PoolRecord,
    job: JobRecord,
    step: Step,
    picks: Sequence[Picked],
    kept_rows: Sequence[int],
    copies: Sequence[int],
) -> None:
    before, goal = goal_store.get(conn, pool), pool.settings.model_dump(mode="json")["goal"]
    goal_store.save(
        conn,
        pool,
        job=job.seq,
        goal=goal,
        basis=step.basis,
        state=step.verdict.state,
        done_count=step.done_count,
        verdict=step.verdict.model_dump(mode="json"),
        rule_state=step.state,
    )
    go_live(conn, pool, job, picks, kept_rows, copies)
    if step.verdict.state != "working":
        ranking.close(conn, pool)
        if before is None or (before.state, before.goal) != (step.verdict.state, goal):
            ended = step.verdict.model_dump(include={"state", "message"})
            webhook_messages.announce(conn, pool, "goal.ended", kind=goal["kind"], **ended)
    elif before is not None and before.state != "working":
        ranking.follow_membership(conn, pool)
