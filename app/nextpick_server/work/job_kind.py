"""What makes a kind of job, and what its handler hands back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection

from nextpick_server.core import logs
from nextpick_server.core.db import announce_job
from nextpick_server.core.sql import Now
from nextpick_server.core.tables import jobs
from nextpick_server.store import jobs as job_store
from nextpick_server.store.jobs import JobRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.workers import GPU_WAIT_SECONDS

LARGE_POOL_ROWS = 10_000
"""A CPU gets through fewer in about a second."""


@dataclass(frozen=True)
class Inputs:
    """JSON values for the worker alone. A kind that needs any adds them as fields, each with a default."""


In = TypeVar("In", bound=Inputs)


def is_heavy_pool(pool: PoolRecord) -> bool:
    """The heads for spans and boxes run an encoder in every job, however small the pool is."""
    return pool.row_count >= LARGE_POOL_ROWS or pool.task.has_own_encoder


@dataclass(frozen=True)
class JobKind(Generic[In]):
    name: str
    handler: str
    """`module:function` under `nextpick_worker.jobs`. It is a name, so that the API needs no torch."""
    inputs: type[In]
    is_ready: Callable[[Connection, PoolRecord, str | None, str], bool] = lambda *_: True
    """Given a new job's strategy and trigger. If not, the job waits until `store.jobs.release`."""
    on_end: Callable[[Connection, PoolRecord, JobRecord], None] = lambda *_: None
    """Runs in the transaction that gives the job its final state, under the pool's lock. Not for parts."""
    brief: bool = False
    """Over in seconds, so one pool's jobs of this kind may take every worker."""
    is_heavy: Callable[[PoolRecord, In], bool] = lambda pool, _: is_heavy_pool(pool)
    """Whether a new job is worth waiting a little for a GPU worker."""

    def enqueue(
        self,
        conn: Connection,
        pool: PoolRecord,
        inputs: In | None = None,
        *,
        trigger: str = "request",
        strategy: str | None = None,
        params: Mapping[str, Any] | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
        filter: Mapping[str, Any] | None = None,
        queue: str | None = None,
    ) -> str:
        """Add a job that will read the pool as it is now, and return its id. Needs the pool's lock.

        Callers see everything but `inputs`.
        """
        inputs = inputs or self.inputs()
        row = job_store.new_row(job_store.pin(pool), self.name, asdict(inputs))
        insert = jobs.insert().values(
            **row,
            trigger=trigger,
            strategy=strategy,
            params=params or {},
            batch_size=batch_size,
            seed=job_store.next_seed(conn, pool, self.name) if seed is None else seed,
            filter=filter,
            queue=queue or pool.settings.queue,
            phase=None if self.is_ready(conn, pool, strategy, trigger) else job_store.WAITING,
            gpu_until=Now() + GPU_WAIT_SECONDS if self.is_heavy(pool, inputs) else None,
            request_id=logs.request_id.get(),
            created_at=Now(),
        )
        conn.execute(insert)
        announce_job(conn)
        return str(row["id"])

    def inputs_of(self, job: JobRecord) -> In:
        return self.inputs(
            **{f.name: job.inputs[f.name] for f in fields(self.inputs) if f.name in job.inputs}
        )


@dataclass(frozen=True)
class Picked:
    row: int
    score: float
    details: dict[str, Any]
    """`explanation`, and `regions` and `prediction` where there are any."""
    arm: str = "active"


@dataclass(frozen=True)
class Part:
    """A share of a job's work, for any worker."""

    kind: str
    inputs: Inputs
    params: Mapping[str, Any] = field(default_factory=dict)
    worker: str | None = None
    """The one that should take it, if it can."""
    is_heavy: bool = True


@dataclass
class Outcome:
    results: list[Picked] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    diagnostics: dict[str, Any] = field(default_factory=dict)
    output: Any = None
    """JSON for the route that started the job."""
    commit: Callable[[Connection, PoolRecord], None] | None = None
    """Further writes, made under the pool's lock and only if the job is still this worker's."""
    parts: Sequence[Part] | None = None
    """The job does not end. It runs again when all of these have succeeded, and fails if one does not."""
