"""Shows the last verdict on a goal, as far as it still holds."""

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.goal_figures import Verdict
from nextpick.schemas.goals import GoalStatus, Revoked
from nextpick_server.core.db import Database
from nextpick_server.core.errors import NotFound
from nextpick_server.core.tables import jobs
from nextpick_server.store import goals as goal_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import machine_labels
from nextpick_server.store import pools as pool_store
from nextpick_server.store.goals import Progress
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select


def status(db: Database, name: str, *, asked: bool = False) -> GoalStatus:
    """`asked` has a stale verdict replaced now, and not only once the queue needs a new ranking."""
    with db.read() as conn:
        pool = pool_store.get(conn, name)
        if pool.settings.goal is None or not auto_select.is_due(conn, pool, asked=asked):
            return _status(conn, pool)
    with db.write() as conn:
        pool = pool_store.get(conn, name, lock=True)
        auto_select.consider(conn, pool, asked=asked)
        return _status(conn, pool)


def _status(conn: Connection, pool: PoolRecord) -> GoalStatus:
    if (goal := pool.settings.goal) is None:
        raise NotFound(
            "goal_not_found", f"The pool {pool.name} has no goal. Its setting `goal` gives it one."
        )
    progress = goal_store.get(conn, pool)
    if progress is not None and progress.goal != goal.model_dump(mode="json"):
        progress = None
    stale = not goal_store.is_current(conn, pool, progress)
    last = sa.select(jobs.c.error).where(jobs.c.pool_id == pool.id, job_store.ranks(jobs.c.kind))
    verdict = _verdict(conn, pool, progress, stale=stale)
    # The certificate's figure spares counting the machine labels, which takes seconds in a huge pool.
    certificate = verdict.finish.certificate if verdict.finish else None
    return GoalStatus(
        **dict(verdict),
        goal=goal,
        machine_labels=certificate.machine_labels if certificate else machine_labels.total(conn, pool),
        decided_at=progress and progress.decided_at,
        stale=stale,
        computing=job_store.is_ranking(conn, pool),
        error=conn.scalar(last.order_by(jobs.c.seq.desc()).limit(1)),
    )


def _verdict(conn: Connection, pool: PoolRecord, progress: Progress | None, *, stale: bool) -> Verdict:
    how = "" if pool.settings.auto_select else " The pool does not rank by itself, so that takes a job."
    if progress is None:
        waiting = f"The goal has not been judged yet.{how}" if pool.item_count else "The pool has no items."
        return Verdict(phase="waiting", message=waiting)
    if progress.state != "working" and stale:
        return Verdict(phase="waiting", message=f"The pool has changed, and its goal is judged again.{how}")
    verdict = Verdict.model_validate(goal_store.details(conn, pool)[0])
    since = pool.item_count - pool.remaining - progress.done_count
    if verdict.labels_left:
        verdict.labels_left = max(1, verdict.labels_left - since)
    elif since > 0:
        verdict.message += f" Not yet counted: the last {f'{since:,} labels' if since > 1 else 'label'}."
    return verdict


def revoke(conn: Connection, pool: PoolRecord) -> Revoked:
    count = machine_labels.total(conn, pool)
    if audit := machine_labels.with_cut(conn, pool):
        machine_labels.keep_only(conn, pool, machine_labels.current(conn, pool) if audit.superseded else None)
        goal_store.overrule(conn, pool)
        auto_select.consider(conn, pool)
    return Revoked(revoked=count)
