"""The job that trains and stores a pool's next model."""

from sqlalchemy import Connection

from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import models
from nextpick_server.store.jobs import JobRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.job_kind import Inputs, JobKind
from nextpick_server.work.rankings import all_embedded

PREDICT = JobKind("predict", "predictions:run_prediction", Inputs, is_ready=all_embedded)


def _outdate_predictions(conn: Connection, pool: PoolRecord, job: JobRecord) -> None:
    """The next export then takes them from the new model."""
    if job.state == "succeeded":
        job_store.drop_ended(conn, pool.id, PREDICT.name)


TRAIN = JobKind(
    "train",
    "training:run_training",
    Inputs,
    is_ready=lambda conn, pool, *_: not run_store.is_running(conn, pool),
    on_end=_outdate_predictions,
)


def replace_erased(conn: Connection, pool: PoolRecord, first_row: int) -> None:
    """Remove the models that have seen an erased item, and train one that has not. Needs the pool's lock."""
    if models.erase(conn, pool, first_row) and not job_store.is_under_way(conn, pool.id, TRAIN.name):
        TRAIN.enqueue(conn, pool, trigger="auto", seed=pool.settings.seed)
