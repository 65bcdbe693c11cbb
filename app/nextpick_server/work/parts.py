"""One job on many workers. A parent adds a round of parts, which are jobs that any worker may take.

The parent joins them, and may then ask for another round. There are two ways to wait for a round:

- With `Outcome.parts`, the parent gives up its worker, and is queued again when its last part has succeeded.
- With `lifecycle.scatter`, it keeps its worker and what it has in memory, and runs parts itself meanwhile.

Every function that writes needs the pool's lock.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.db import announce_job
from nextpick_server.core.sql import Now, exists, now
from nextpick_server.core.tables import jobs
from nextpick_server.store import artifacts
from nextpick_server.store import jobs as job_store
from nextpick_server.store.jobs import JobRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.workers import GPU_WAIT_SECONDS
from nextpick_server.work.job_kind import Inputs, JobKind, Part

WAITING, JOINING = "waiting_for_parts", "joining"
IS_WAITING = (jobs.c.state == "running") & jobs.c.lease_expires_at.is_(None)


@dataclass(frozen=True)
class PassInputs(Inputs):
    """What to compute is the parent's artifact, and the result is the part's own."""

    round: str = ""
    shards: Sequence[tuple[list[int], str]] = ()
    """For each, the ids of its chunks and the rows that are wanted of it, packed."""


PASS = JobKind("part", "passes:run_part", PassInputs, brief=True)
"""A share of one pass over a pool's embeddings. It is never shown to callers."""


def add(conn: Connection, parent: JobRecord, pinned: Mapping[str, Any], parts: Sequence[Part]) -> None:
    """The parts will read the pool as it is in `pinned`."""
    shared = {name: getattr(parent, name) for name in ("trigger", "queue", "seed", "request_id")}
    gpu_until = now(conn) + GPU_WAIT_SECONDS
    own = [
        job_store.new_row(pinned, part.kind, asdict(part.inputs))
        | {"params": part.params, "worker": part.worker, "gpu_until": gpu_until if part.is_heavy else None}
        for part in parts
    ]
    conn.execute(jobs.insert().values(parent=parent.seq, created_at=Now(), **shared), own)
    announce_job(conn)


def wait_for(conn: Connection, pool: PoolRecord, parent: JobRecord, parts: Sequence[Part]) -> None:
    """Parts and parent go on with the pool as it is now, so that a long job holds back no old version."""
    pinned = job_store.pin(pool)
    idle = {"phase": WAITING, "worker": None, "lease_expires_at": None, "failures": 0}
    moved = {"inputs": parent.inputs | {"pool": pinned}, "version": pool.version}
    conn.execute(jobs.update().where(jobs.c.seq == parent.seq).values(idle | moved))
    if parts:
        add(conn, parent, pinned, parts)
    join_if_complete(conn, parent.seq)


def join_if_complete(conn: Connection, parent: int) -> None:
    if not exists(conn, unfinished(parent)):
        waiting = jobs.update().where(jobs.c.seq == parent, IS_WAITING)
        if conn.execute(waiting.values(state="queued", phase=JOINING)).rowcount:
            announce_job(conn)


def unfinished(parent: int) -> ColumnElement[bool]:
    return (jobs.c.parent == parent) & jobs.c.state.in_(job_store.ACTIVE)


def stop(conn: Connection, parent: int) -> None:
    """For a parent that has ended."""
    drop_pass(conn, jobs.c.parent == parent)
    conn.execute(jobs.update().where(unfinished(parent)).values(state="cancelled", **job_store.ENDED))


def drop_pass(conn: Connection, where: ColumnElement[bool]) -> None:
    """Remove those parts of a pass, and what they were to compute, which may hold items' vectors."""
    where &= jobs.c.kind == PASS.name
    if parents := set(conn.scalars(sa.select(jobs.c.parent).where(where))):
        artifacts.drop(conn, *parents)
        job_store.drop(conn, where)


def of_pass(conn: Connection, parent: int) -> Sequence[Any]:
    """The `seq`, `state` and `worker` of each part, in the order in which they were added."""
    query = sa.select(*jobs.c["seq", "state", "worker"]).where(jobs.c.parent == parent)
    return conn.execute(query.order_by(jobs.c.seq)).all()
