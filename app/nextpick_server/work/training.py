"""The job that trains and stores a pool's next model."""

from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core import tables
from nextpick_server.core.db import Database
from nextpick_server.core.sql import Now, exists
from nextpick_server.store import checkpoints, layers, models
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import live_model
from nextpick_server.work.job_kind import Inputs, JobKind, is_heavy_pool
from nextpick_server.work.rankings import all_embedded

RETRY_SECONDS = 300


@dataclass(frozen=True)
class TrainInputs(Inputs):
    tune: bool = False


PREDICT = JobKind(live_model.PREDICT_KIND, "predictions:run_prediction", Inputs, is_ready=all_embedded)
TRAIN = JobKind(
    "train",
    "training:run_training",
    TrainInputs,
    is_ready=lambda conn, pool, *_: not run_store.is_running(conn, pool),
    is_heavy=lambda pool, inputs: inputs.tune or is_heavy_pool(pool),
)


CANNOT_TUNE = (
    "Tuning needs a classification pool whose texts the service has embedded, with no further columns."
)


def can_tune(conn: Connection, pool: PoolRecord) -> bool:
    layer = layers.embedding(conn, pool)
    is_text_alone = layer is not None and layer.is_of_texts and not layer.meta.get("beside")
    return pool.task.label == "class" and is_text_alone


def replace_erased(conn: Connection, pool: PoolRecord, first_row: int) -> None:
    """Remove the models that have seen an erased item, and train one that has not. Needs the pool's lock.

    The live one goes when that one is stored.
    """
    checkpoints.erase(conn, pool)
    if models.mark_erased(conn, pool, first_row):
        live_model.prune(conn, pool)
        if not job_store.is_under_way(conn, pool.id, TRAIN.name):
            TRAIN.enqueue(conn, pool, trigger="auto", seed=pool.settings.seed)


def follow_up_erasures(db: Database) -> None:
    """Trains again for a live model whose successor failed, and removes one whose time is up."""
    stored, named = tables.models.c, sa.select(tables.pools.c.id).where(tables.pools.c.name.is_not(None))
    erased = sa.select(stored.pool_id).where(
        stored.card.is_not(None), ~models.CLEAN, stored.pool_id.in_(named)
    )
    with db.read() as conn:
        pool_ids = conn.scalars(erased).all()
    for pool_id in pool_ids:
        with db.write() as conn:
            pool = pool_store.get(conn, pool_id, lock=True)
            if (live := models.live(conn, pool)) is None:
                live_model.fall_back(conn, pool)
            elif live.erased_at is not None and not _has_trained_lately(conn, pool):
                TRAIN.enqueue(conn, pool, trigger="auto", seed=pool.settings.seed)
    _empty_log_of_erased(db)


def _empty_log_of_erased(db: Database) -> None:
    """The erasure did so itself, but the live model went later. `erased_at` is 0 once that is done."""
    gone = tables.models.c.card.is_(None) & (tables.models.c.erased_at > 0)
    with db.read() as conn:
        if not exists(conn, gone):
            return
    with db.write() as conn:
        conn.execute(tables.models.update().where(gone).values(erased_at=0))
    db.empty_log()


def _has_trained_lately(conn: Connection, pool: PoolRecord) -> bool:
    job = tables.jobs.c
    lately = job.state.in_(job_store.ACTIVE) | (job.finished_at > Now() - RETRY_SECONDS)
    return exists(conn, job.pool_id == pool.id, job.kind == TRAIN.name, lately)
