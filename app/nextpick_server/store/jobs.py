"""Job rows: making them, finding them and removing them."""

import random
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.db import announce_job
from nextpick_server.core.errors import NotFound, TooMany
from nextpick_server.core.sql import Now, among, count_rows, exists
from nextpick_server.core.tables import artifacts, jobs, results
from nextpick_server.store import pools as pool_store
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.workers import GPU_WAIT_SECONDS

ACTIVE = ("queued", "running")
WAITING = "waiting_for_embeddings"
READY = (jobs.c.state == "queued") & jobs.c.phase.is_distinct_from(WAITING)
# Spelt as in its index, or SQLite would not use that.
UNPRUNED = sa.text("NOT pruned")
SUMMARY = [column for column in jobs.c if column.name not in ("inputs", "output")]
ENDED = {"finished_at": Now(), "phase": None, "inputs": None}
"""What a job's row gets with any final state."""


@dataclass(frozen=True)
class JobBrief:
    """Enough to tell whether another job is due, which every poll asks."""

    seq: int
    id: str
    state: str
    trigger: str
    strategy: str | None
    result_count: int
    created_at: float
    finished_at: float | None
    version: int
    label_version: int
    settings_version: int


@dataclass(frozen=True)
class JobRecord(JobBrief):
    pool_id: int
    parent: int | None
    kind: str
    queue: str
    params: dict[str, Any]
    batch_size: int | None
    seed: int
    filter: dict[str, Any] | None
    attempt: int
    failures: int
    error: str | None
    diagnostics: dict[str, Any]
    phases: dict[str, float] | None
    request_id: str | None
    started_at: float | None
    inputs: dict[str, Any]
    """The pool as it was, and the kind's own inputs. Empty once the job has ended."""


RANKING_KINDS = ("select", "goal")
"""The jobs that fill the annotators' queue. Whoever asks for the first of them is given both."""


def ranks(kind: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    # Written out, so that the database sees that the index of these jobs applies.
    return kind.in_([sa.literal_column(f"'{name}'") for name in RANKING_KINDS])


RECORD = [jobs.c[field.name] for field in fields(JobRecord)]
_BRIEF = sa.select(*(jobs.c[field.name] for field in fields(JobBrief)))
_LIVE = _BRIEF.where(jobs.c.seq == sa.bindparam("seq"))
_NEWEST = _BRIEF.where(jobs.c.pool_id == sa.bindparam("pool_id")).order_by(jobs.c.seq.desc()).limit(1)
_LATEST_RANKING = _NEWEST.where(ranks(jobs.c.kind))
_COMING_RANKING = _LATEST_RANKING.order_by(None).where(
    jobs.c.seq > sa.bindparam("after"), jobs.c.state.in_(ACTIVE)
)


def records(conn: Connection, statement: sa.Executable) -> list[JobRecord]:
    """From a statement that gives the columns `RECORD`."""
    found = (JobRecord(*row) for row in conn.execute(statement))
    return [replace(job, inputs=job.inputs or {}, diagnostics=job.diagnostics or {}) for job in found]


def held(job: JobRecord) -> ColumnElement[bool]:
    """The job is still this attempt's. One that waits for its parts has no lease, and is nobody's."""
    running = (jobs.c.state == "running") & jobs.c.lease_expires_at.is_not(None)
    return sa.and_(jobs.c.seq == job.seq, jobs.c.attempt == job.attempt, running)


def lock_pool(conn: Connection, job: JobRecord) -> PoolRecord | None:
    try:
        return pool_store.get(conn, job.pool_id, lock=True)
    except NotFound:
        return None


def lock_if_held(conn: Connection, job: JobRecord) -> PoolRecord | None:
    """The job's pool, locked, unless the job is no longer this attempt's."""
    pool = lock_pool(conn, job)
    is_held = pool and conn.execute(sa.select(jobs.c.seq).where(held(job)).with_for_update()).first()
    return pool if is_held else None


def latest_ranking(conn: Connection, pool_id: int) -> JobBrief | None:
    row = conn.execute(_LATEST_RANKING, {"pool_id": pool_id}).first()
    return None if row is None else JobBrief(*row)


def live(conn: Connection, pool: PoolRecord) -> JobBrief | None:
    """The job whose ranking is being served, if any."""
    row = None if pool.live_job is None else conn.execute(_LIVE, {"seq": pool.live_job}).first()
    return None if row is None else JobBrief(*row)


def live_of(conn: Connection, some: Iterable[PoolRecord]) -> dict[int | None, JobBrief]:
    """By the pools' `live_job`."""
    query = _BRIEF.where(among(jobs.c.seq, [pool.live_job for pool in some if pool.live_job]))
    return {row.seq: JobBrief(*row) for row in conn.execute(query)}


def is_under_way(conn: Connection, pool_id: int, kind: str) -> bool:
    return exists(conn, unfinished(pool_id), jobs.c.kind == kind)


def is_ranking(conn: Connection, pool: PoolRecord) -> bool:
    """Whether a job that is on its way will replace the live ranking. It need not be the latest."""
    return conn.scalar(_COMING_RANKING, {"pool_id": pool.id, "after": pool.live_job or 0}) is not None


def unfinished(pool_id: int) -> ColumnElement[bool]:
    return (jobs.c.pool_id == pool_id) & jobs.c.state.in_(ACTIVE)


def refuse_if_backed_up(conn: Connection, pool: PoolRecord, limit: int) -> None:
    if (
        count_rows(conn, jobs.c.state == "queued", jobs.c.pool_id == pool.id, jobs.c.parent.is_(None))
        >= limit
    ):
        raise TooMany(
            "too_many_jobs", f"The pool has {limit:,} jobs queued, which is the limit.", retry_after=5
        )


def next_seed(conn: Connection, pool: PoolRecord, kind: str) -> int:
    """Each job's differs from the last, and the same requests to a pool with the same seed give the same."""
    last = conn.scalar(
        _NEWEST.where(jobs.c.kind == kind).with_only_columns(jobs.c.seed), {"pool_id": pool.id}
    )
    return random.Random(f"{pool.settings.seed} {kind} {last}").getrandbits(31)


def new_row(pinned: Mapping[str, Any], kind: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """What the row of every new job has. It will read the pool as it is in `pinned`."""
    row = {name: pinned[name] for name in ("version", "label_version", "settings_version")}
    row |= {"id": uuid.uuid4().hex, "pool_id": pinned["id"], "kind": kind, "state": "queued"}
    return row | {"inputs": {"pool": pinned, **inputs}}


def release(conn: Connection, pool: PoolRecord, *only: ColumnElement[bool]) -> None:
    """Let the jobs that were not ready run on the pool as it is now."""
    waiting = sa.select(jobs.c.seq, jobs.c.inputs).where(
        jobs.c.pool_id == pool.id, jobs.c.state == "queued", jobs.c.phase == WAITING
    )
    anew = sa.case((jobs.c.gpu_until.is_not(None), Now() + GPU_WAIT_SECONDS))
    for seq, inputs in conn.execute(waiting.where(*only)).all():
        pinned = vars(pool) | {name: inputs["pool"][name] for name in ("settings", "settings_version")}
        versions = {"version": pool.version, "label_version": pool.label_version}
        update = jobs.update().where(jobs.c.seq == seq)
        conn.execute(update.values(phase=None, inputs=inputs | {"pool": pinned}, gpu_until=anew, **versions))
        announce_job(conn)


def pin(pool: PoolRecord) -> dict[str, Any]:
    return vars(pool) | {"settings": pool.settings.model_dump(mode="json")}


def pinned_pool(inputs: Mapping[str, Any]) -> PoolRecord:
    """The pool as it was when a job was made."""
    return pool_store.from_row(inputs["pool"])


def drop(conn: Connection, where: ColumnElement[bool]) -> None:
    _drop_results(conn, conn.scalars(jobs.delete().where(where).returning(jobs.c.seq)).all())


def prune(conn: Connection, where: ColumnElement[bool]) -> None:
    """Remove what the jobs made, and keep their records."""
    update = jobs.update().where(UNPRUNED, where).values(pruned=True, output=None)
    _drop_results(conn, conn.scalars(update.returning(jobs.c.seq)).all())


def _drop_results(conn: Connection, seqs: Sequence[int]) -> None:
    if seqs:
        conn.execute(results.delete().where(among(results.c.job_seq, seqs)))
        conn.execute(artifacts.delete().where(among(artifacts.c.job_seq, seqs)))


def drop_ended(conn: Connection, pool_id: int, kind: str) -> None:
    drop(conn, (jobs.c.pool_id == pool_id) & (jobs.c.kind == kind) & jobs.c.state.not_in(ACTIVE))
