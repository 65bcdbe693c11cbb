"""Which job a worker takes next."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.monitoring import Worker
from nextpick_server.core.sql import Now
from nextpick_server.core.tables import jobs
from nextpick_server.store import workers
from nextpick_server.store.jobs import READY, UNPRUNED
from nextpick_server.work.kinds import KINDS

RESERVED_SECONDS = 2
"""So long a part waits for the worker that has its rows. Any other would have to fetch them."""
PATIENCE_SECONDS = 30
_PATIENT_KINDS = ["report", "review", "map", "groups"]
_BRIEF_KINDS = [name for name, kind in KINDS.items() if kind.brief]
_LONG = (jobs.c.state == "running") & jobs.c.kind.not_in(_BRIEF_KINDS)
AWAITS_GPU = sa.func.coalesce(jobs.c.gpu_until, 0) > Now()


def open_to(worker: str) -> sa.ColumnElement[bool]:
    return READY & (_suits(worker) | (jobs.c.created_at < Now() - RESERVED_SECONDS))


def _suits(worker: str) -> sa.ColumnElement[bool]:
    return jobs.c.parent.is_(None) | jobs.c.worker.is_(None) | (jobs.c.worker == worker)


def tied_up(conn: Connection) -> set[str]:
    """The workers that are in a long job."""
    return set(conn.scalars(sa.select(jobs.c.worker).where(_LONG)))


def _left_to_gpus(conn: Connection, worker: str, live: Sequence[Worker]) -> sa.ColumnElement[bool]:
    """The heavy jobs that this worker leaves alone, since a GPU worker is likely to take them soon."""
    gpus = {one.id: one.queues for one in live if workers.is_gpu(one.device)}
    if not gpus or worker in gpus:
        return sa.false()
    lengthy = (jobs.c.state == "running") & (jobs.c.started_at < Now() - workers.GPU_WAIT_SECONDS)
    busy_with = dict(conn.execute(sa.select(jobs.c.worker, jobs.c.seq).where(lengthy)).all())
    # One that is busy still runs the parts of its own job.
    reachable = (
        jobs.c.queue.in_(queues)
        & (jobs.c.parent.is_not_distinct_from(busy_with[gpu]) if gpu in busy_with else sa.true())
        for gpu, queues in gpus.items()
    )
    return AWAITS_GPU & sa.or_(*reachable)


def fairest(conn: Connection, worker: str, queues: Sequence[str], parent: int | None) -> int | None:
    """A job of the pool that has the fewest running and has waited longest for a turn.

    No pool gets every worker for long jobs, so another pool's short job waits for one part at most. Within
    a pool, all the parts of a parent stand in line as one job, which goes to the back after each of them.
    """
    mine = jobs.c.queue.in_(queues)
    # Another worker's parts are taken from the end, which it would reach last.
    # Annotators wait for a ranking, so it passes the jobs that only show or measure, unless they are overdue.
    urgent = jobs.c.kind.not_in(_PATIENT_KINDS) | (jobs.c.created_at < Now() - PATIENCE_SECONDS)
    choices = (sa.func.min(sa.case((fits, jobs.c.seq))) for fits in (_suits(worker) & urgent, _suits(worker)))
    first = sa.func.coalesce(*choices, sa.func.max(jobs.c.seq))
    group = (jobs.c.pool_id, jobs.c.parent)
    query = sa.select(*group, first.label("seq"), sa.func.min(jobs.c.created_at).label("since"))
    query = query.where(open_to(worker), mine).group_by(*group)
    if parent is not None:
        line = conn.execute(query.where(jobs.c.parent == parent)).first()
        return None if line is None else int(line.seq)
    live = workers.live(conn)
    query = query.where(~_left_to_gpus(conn, worker, live))
    count = sa.select(jobs.c.pool_id, sa.func.count()).where(_LONG, mine)
    running = dict(conn.execute(count.group_by(jobs.c.pool_id)).all())
    share = max(1, sum(not set(other.queues).isdisjoint(queues) for other in live) - 1)
    lines = [line for line in conn.execute(query) if line.parent or running.get(line.pool_id, 0) < share]
    if len(lines) < 2:
        return next((int(line.seq) for line in lines), None)
    pool_turn = _last_turns(conn, jobs.c.pool_id, jobs.c.started_at, {line.pool_id for line in lines})
    parents = {line.parent for line in lines if line.parent}
    moment = sa.func.coalesce(jobs.c.finished_at, jobs.c.started_at)
    parent_turn = _last_turns(conn, jobs.c.parent, moment, parents) if parents else {}

    def place(line: Any) -> tuple[float, ...]:
        since = max(line.since, parent_turn.get(line.parent, 0))
        return running.get(line.pool_id, 0), pool_turn.get(line.pool_id, 0), since, line.seq

    return int(min(lines, key=place).seq)


def _last_turns(conn: Connection, owner: Any, moment: Any, owners: set[int]) -> dict[int, float]:
    query = sa.select(owner, sa.func.max(moment)).where(UNPRUNED, owner.in_(owners)).group_by(owner)
    return {key: time or 0 for key, time in conn.execute(query)}
