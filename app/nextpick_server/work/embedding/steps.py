"""What each step of an embedding run commits. Every function needs the pool's lock."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core import tables
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict, NotFound
from nextpick_server.core.fields import Paging
from nextpick_server.core.tables import embedded_items, embedding_runs, jobs
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import layers, workers
from nextpick_server.store import pools as pool_store
from nextpick_server.store.embedding_runs import Seen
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
    starts: list[int]
    """The first key of each chunk, and one past the last key."""
    total: int
    due: int


def begin(conn: Connection, pool: PoolRecord, plan: Plan) -> None:
    layer_id = plan.layer_id or layers.create(conn, pool.id, "embedding", plan.meta, None).id
    # Its warning follows the pool's texts.
    conn.execute(tables.layers.update().where(tables.layers.c.id == layer_id).values(meta=plan.meta))
    embedding.discard_layers(conn, pool, keep=layer_id)
    counts = {"total": plan.total, "done": plan.total - plan.due}
    run_store.save(
        conn, pool, step="fill", model=plan.meta["space"], layer_id=layer_id, starts=plan.starts, **counts
    )
    if plan.due or not _is_live(conn, pool, layer_id):
        _hand_out(conn, pool)
    else:
        finish(conn, pool)


def nothing_to_embed(conn: Connection, pool: PoolRecord) -> None:
    """`auto` found neither texts nor images, unless a snapshot has brought some since it looked."""
    again = run_store.get(conn, pool).again
    run_store.save(conn, pool, step="done")
    embedding.stop(conn, pool)
    if again:
        embedding.follow(conn, pool)


def fill(conn: Connection, pool: PoolRecord, layer: Layer, chunk: Chunk, found: Sequence[Seen]) -> None:
    """An erasure takes running jobs from their workers, so none of these items can have been erased."""
    # The next version may be half staged by a snapshot, and would go if that were refused.
    layers.append(conn, layer, pool.version, chunk)
    run_store.record(conn, layer.id, found)
    run = run_store.get(conn, pool)
    run_store.save(conn, pool, done=min(run.total, run.done + len(found)))
    _hand_out(conn, pool)


def _hand_out(conn: Connection, pool: PoolRecord) -> None:
    """Keep one chunk in the queue for each worker, and no more: the pool's selections queue behind them."""
    run = conn.execute(sa.select(embedding_runs).where(embedding_runs.c.pool_id == pool.id)).one()
    unfinished = sa.select(sa.func.count()).select_from(jobs).where(embedding.unfinished_jobs(pool))
    others = conn.execute(unfinished).scalar_one() - 1
    room = max(1, sum(pool.settings.queue in worker.queues for worker in workers.live(conn))) - others
    following = range(run.handed_out, min(run.handed_out + max(room, 0), len(run.starts) - 1))
    for number in following:
        first, end = run.starts[number : number + 2]
        embedding.add_job(conn, pool, "fill", embedding.EmbedInputs(layer=run.layer_id, first=first, end=end))
    if following:
        run_store.save(conn, pool, handed_out=following.stop)
    elif not others:
        run_store.save(conn, pool, step="publish", done=run.total)
        embedding.add_job(conn, pool, "publish")


def publish(db: Database, pool_id: int) -> bool:
    """Make the layer live, or say that an upload is in the way. Doing it twice does no harm.

    It takes the pool's lock itself, since the right to write the next version has to be taken first.
    """
    try:
        with exclusive_writer(db, pool_id, _WRITER_PATIENCE_SECONDS) as writer, writer.last_step() as conn:
            _switch(conn, pool_store.get(conn, pool_id, lock=True))
    except (Conflict, NotFound):
        return False
    return True


def _switch(conn: Connection, pool: PoolRecord) -> None:
    run = run_store.get(conn, pool)
    if run is None or run.step != "publish":
        return
    if not _is_live(conn, pool, run.layer_id):
        seen = embedded_items.c
        embedded = sa.select(seen.key).where(seen.layer_id == run.layer_id, seen.cause.is_(None))
        if conn.execute(embedded.limit(1)).first() is None:
            return
        (layer,) = layers.find(conn, tables.layers.c.id == run.layer_id)
        layers.take_over(conn, pool.id, layer, pool.version + 1)
    pool_store.save(conn, pool, version=pool.version + 1)


def finish(conn: Connection, pool: PoolRecord) -> None:
    run = run_store.get(conn, pool)
    if _is_live(conn, pool, run.layer_id):
        run_store.save(conn, pool, step="done", starts=None)
    else:
        causes = [f" {item.cause}" for item in run_store.skipped(conn, pool, Paging(limit=1)).data]
        run_store.save(conn, pool, step="failed", error="".join(["No item could be embedded.", *causes]))
    job_store.release(conn, pool, up_to=run.version if run.again else None)
    if run.again:
        embedding.start(conn, pool, run)


def _is_live(conn: Connection, pool: PoolRecord, layer_id: int) -> bool:
    return any(layer.id == layer_id for layer in layers.current(conn, pool.id, pool.version).values())
