"""Starts and stops a pool's embedding run. Every function needs the pool's lock.

A run is one job of the kind `embed`. It finds the items that are due, has its parts embed them chunk by
chunk, and makes the result a new version of the pool. What is due follows from the database alone, so a run
can be stopped anywhere and started again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.columns import features_beside
from nextpick_server.core import tables
from nextpick_server.core.errors import Conflict
from nextpick_server.core.settings import DEFAULT_EMBEDDERS, MULTILINGUAL_EMBEDDER
from nextpick_server.core.sql import exists
from nextpick_server.core.tables import embedding_runs, item_facts, jobs
from nextpick_server.store import artifacts, layers, pool_columns
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.items import holds_at
from nextpick_server.store.jobs import JobRecord
from nextpick_server.store.layers import Layer
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.embedding.models import AUTO
from nextpick_server.work.job_kind import Inputs, JobKind


def follow(conn: Connection, pool: PoolRecord, *, new_data: bool = False, new_columns: bool = False) -> None:
    """Bring the run in line with the pool, after a snapshot or a change of settings.

    `new_columns` says that the embeddings are to be joined with other features than before.
    """
    run, live = run_store.get(conn, pool), layers.current(conn, pool.id, pool.version)
    if not _is_wanted(conn, pool, live, started=run is not None):
        if run is not None:
            stop(conn, pool)
    elif run is None or run.embedder != pool.settings.embedder or new_columns:
        start(conn, pool, None)
    elif new_data and run.step in run_store.RUNNING:
        run_store.save(conn, pool, again=True)
    elif new_data:
        start(conn, pool, run)


def retry(conn: Connection, pool: PoolRecord) -> None:
    if (run := run_store.get(conn, pool)) is not None:
        run_store.forget_skipped(conn, run.layer_id)
    follow(conn, pool, new_data=True)


def renew(conn: Connection, pool: PoolRecord) -> None:
    """Embed every item as a new pool's would be. The old vectors stay in use until that is done."""
    live = layers.embedding(conn, pool)
    if pool.settings.embedder is None or live is None or "embedder" not in live.meta:
        raise Conflict("not_embedded", "The service does not embed this pool's items. Set its embedder.")
    start(conn, pool, None, afresh=True)


def uses_beside(layer: Layer) -> dict[str, str]:
    """The feature columns that its embeddings are joined with."""
    return dict(layer.meta.get("beside", {}).get("uses", {}))


def _is_wanted(conn: Connection, pool: PoolRecord, live: dict[str, Layer], *, started: bool) -> bool:
    if pool.settings.embedder is None or not pool.row_count:
        return False
    if pool.settings.embedder != AUTO:
        return True
    if "embedding" in live:
        return "embedder" in live["embedding"].meta
    if started:
        return True
    # A caller who sends a model's outputs or picks at random has not asked for a download and an hour's work.
    if live.keys() - {"cost"} or not run_store.uses_embeddings(pool.settings.strategy):
        return False
    fact = item_facts.c
    return exists(conn, fact.field == "data", pool.owns(fact.key), holds_at(item_facts, pool.version))


def start(conn: Connection, pool: PoolRecord, earlier: Any, *, afresh: bool = False) -> None:
    """`earlier` is the last run of the same embedder, whose figures stand until there are new ones."""
    live = layers.embedding(conn, pool)
    made_by = live.meta.get("embedder", {}) if live else {}
    embedder = pool.settings.embedder
    afresh |= live is not None and uses_beside(live) != features_beside(pool_columns.stored(conn, pool.id))
    model = DEFAULT_EMBEDDERS.get(made_by.get("field", "")) if embedder == AUTO else embedder
    if embedder == AUTO and made_by.get("model") == MULTILINGUAL_EMBEDDER:
        model = MULTILINGUAL_EMBEDDER
    purpose = (
        "first" if live is None else "update" if made_by.get("model") == model and not afresh else "change"
    )
    last = run_store.get(conn, pool)
    if made_by and last is not None and last.purpose in ("first", "partial") and last.step != "done":
        # Whatever is live covers only a part of the pool.
        purpose = "first"
    _clear(conn, pool)
    values = {"embedder": embedder, "model": model, "purpose": purpose, "step": "plan", "again": False}
    if earlier is not None:
        values |= {name: getattr(earlier, name) for name in ("layer_id", "total", "done")}
    conn.execute(embedding_runs.insert().values(pool_id=pool.id, version=pool.version, **values))
    if purpose == "change":
        job_store.release(conn, pool)
    EMBED.enqueue(conn, pool, trigger="auto", params={"step": "plan"})


def stop(conn: Connection, pool: PoolRecord) -> None:
    _clear(conn, pool)
    discard_layers(conn, pool, keep=None)
    job_store.release(conn, pool)


def _after_run(conn: Connection, pool: PoolRecord, job: JobRecord) -> None:
    """What is embedded stays after a failure, for the next try."""
    artifacts.drop(conn, job.seq)
    if job.state != "succeeded":
        run_store.save(conn, pool, step="failed", error=job.error or "Its job was cancelled.")
        job_store.release(conn, pool)


@dataclass(frozen=True)
class EmbedInputs(Inputs):
    rows: Sequence[int] = ()
    """Those that one part embeds. The run's own job has none."""


EMBED = JobKind("embed", "embedding:run_embedding", EmbedInputs, on_end=_after_run, brief=True)


def behind_the_scenes(pool: PoolRecord) -> sa.ColumnElement[bool]:
    layer = tables.layers.c
    return (layer.pool_id == pool.id) & (layer.kind == "embedding") & layer.since.is_(None)


def discard_layers(conn: Connection, pool: PoolRecord, keep: int | None) -> None:
    """Leave the half-filled layers of other models to the housekeeping."""
    others = tables.layers.update().where(behind_the_scenes(pool), tables.layers.c.id.is_distinct_from(keep))
    if conn.execute(others.values(since=0, until=0)).rowcount:
        pool_store.save(conn, pool, tidied_version=0)


def _clear(conn: Connection, pool: PoolRecord) -> None:
    # Once the run has ended, the only job left is the one that is ending it.
    if run_store.is_running(conn, pool):
        own = jobs.update().where(job_store.unfinished(pool.id), jobs.c.kind == EMBED.name)
        stopped = own.values(state="cancelled", **job_store.ENDED).returning(jobs.c.seq)
        artifacts.drop(conn, *conn.scalars(stopped).all())
    conn.execute(embedding_runs.delete().where(embedding_runs.c.pool_id == pool.id))
