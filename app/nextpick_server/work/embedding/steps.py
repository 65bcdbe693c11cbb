"""What each step of an embedding run commits. Every function needs the pool's lock."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.schemas.fields import Paging
from nextpick_server.core import tables
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict, NotFound
from nextpick_server.core.sql import exists
from nextpick_server.core.tables import embedded_items, jobs
from nextpick_server.store import artifacts, layers
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.embedding_runs import Seen
from nextpick_server.store.jobs import JobRecord
from nextpick_server.store.layers import Chunk, Layer
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.snapshot_writer import exclusive_writer
from nextpick_server.work.embedding import runs as embedding

_WRITER_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Plan:
    layer_id: int | None
    """None for a layer that is still to be made."""
    meta: dict[str, Any]
    order: NDArray[np.int32]
    """The rows that are due, in the order in which they are embedded."""
    total: int
    early: bool
    """The queue ranks the first of them before the rest are there."""
    is_complete: bool
    """The layer is live, and nothing is due."""


def begin(conn: Connection, pool: PoolRecord, job: JobRecord, plan: Plan, handed_out: int) -> None:
    layer_id = plan.layer_id or layers.create(conn, pool.id, "embedding", plan.meta, None).id
    # Even an existing layer gets the plan's `meta`, whose warning follows the pool's texts.
    layers.update(conn, layer_id, meta=plan.meta)
    embedding.discard_layers(conn, pool, keep=layer_id)
    artifacts.put(conn, job, plan.order.astype("<i4").tobytes())
    counts = {"total": plan.total, "done": plan.total - len(plan.order), "handed_out": handed_out}
    run_store.save(conn, pool, step="fill", model=plan.meta["space"], layer_id=layer_id, **counts)
    if plan.early:
        run_store.save(conn, pool, purpose="partial")
    if plan.is_complete:
        finish(conn, pool)


def rows_in_line(conn: Connection, job: JobRecord, start: int, count: int) -> list[int]:
    rows: list[int] = np.frombuffer(artifacts.read_slice(conn, job.seq, 4 * start, 4 * count), "<i4").tolist()
    return rows


def next_round(conn: Connection, pool: PoolRecord, handed_out: int) -> None:
    run_store.save(conn, pool, handed_out=handed_out)
    if run_store.is_ready(conn, pool, "auto", ranks=True):
        job_store.release(conn, pool, job_store.ranks(jobs.c.kind), jobs.c.trigger == "auto")


def nothing_to_embed(conn: Connection, pool: PoolRecord) -> None:
    """`auto` found neither texts nor images, unless a snapshot has brought some since it looked."""
    again = run_store.get(conn, pool).again
    run_store.save(conn, pool, step="done")
    embedding.stop(conn, pool)
    if again:
        embedding.follow(conn, pool)


def fill(
    conn: Connection, pool: PoolRecord, layer: Layer, chunk: Chunk, found: Sequence[Seen], cut: bool
) -> None:
    """An erasure takes running jobs from their workers, so none of these items can have been erased."""
    # The next version may be half staged by a snapshot, and would go if that were refused.
    layers.append(conn, layer, pool.version, chunk)
    run_store.record(conn, layer.id, found)
    if cut and not layer.meta.get("cut"):
        layers.update(conn, layer.id, meta=layer.meta | {"cut": True})
    run = run_store.get(conn, pool)
    run_store.save(conn, pool, done=min(run.total, run.done + len(found)))


def publish(db: Database, job: JobRecord) -> bool:
    """Make what the layer has so far live, or say that an upload is in the way. Doing it twice does no harm.

    It takes the pool's lock itself, since the right to write the next version has to be taken first.
    """
    try:
        with (
            exclusive_writer(db, job.pool_id, _WRITER_PATIENCE_SECONDS) as writer,
            writer.last_step() as conn,
        ):
            if pool := job_store.lock_if_held(conn, job):
                _switch(conn, pool)
    except (Conflict, NotFound):
        return False
    return True


def _switch(conn: Connection, pool: PoolRecord) -> None:
    run = run_store.get(conn, pool)
    if not _is_live(conn, pool, run.layer_id):
        seen = embedded_items.c
        if not exists(conn, seen.layer_id == run.layer_id, seen.cause.is_(None)):
            return
        (layer,) = layers.find(conn, tables.layers.c.id == run.layer_id)
        layers.take_over(conn, pool.id, layer, pool.version + 1)
    pool_store.save(conn, pool, version=pool.version + 1)


def finish(conn: Connection, pool: PoolRecord) -> None:
    run = run_store.get(conn, pool)
    if _is_live(conn, pool, run.layer_id):
        run_store.save(conn, pool, step="done")
    else:
        causes = [f" {item.cause}" for item in run_store.skipped(conn, pool, Paging(limit=1)).data]
        run_store.save(conn, pool, step="failed", error="".join(["No item could be embedded.", *causes]))
    job_store.release(conn, pool, jobs.c.version <= run.version if run.again else sa.true())
    if run.again:
        embedding.start(conn, pool, run)


def _is_live(conn: Connection, pool: PoolRecord, layer_id: int) -> bool:
    return any(layer.id == layer_id for layer in layers.current(conn, pool.id, pool.version).values())
