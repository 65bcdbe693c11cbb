"""Which job a worker takes next."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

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


def open_to(worker: str) -> sa.ColumnElement[bool]:
    return READY & (_suits(worker) | (jobs.c.created_at < Now() - RESERVED_SECONDS))


def _suits(worker: str) -> sa.ColumnElement[bool]:
    return jobs.c.parent.is_(None) | jobs.c.worker.is_(None) | (jobs.c.worker == worker)


def tied_up(conn: Connection) -> set[str]:
    """The workers that are in a long job."""
    return set(conn.execute(sa.select(jobs.c.worker).where(_LONG)).scalars())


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
        return next((int(line.seq) for line in conn.execute(query.where(jobs.c.parent == parent))), None)
    count = sa.select(jobs.c.pool_id, sa.func.count()).where(_LONG, mine)
    running = dict(conn.execute(count.group_by(jobs.c.pool_id)).all())
    share = max(1, sum(not set(other.queues).isdisjoint(queues) for other in workers.live(conn)) - 1)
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
