"""Starts training, and shows the models."""

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.fields import Page, Paging, split_page
from nextpick.schemas.jobs import Job
from nextpick.schemas.models import Model
from nextpick_server.api.jobs import service as jobs
from nextpick_server.core import tables
from nextpick_server.core.errors import Conflict
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import models
from nextpick_server.store import pools as pool_store
from nextpick_server.store.keys import Caller
from nextpick_server.store.models import StoredModel
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import views
from nextpick_server.work.training import TRAIN


def start(conn: Connection, name: str, caller: Caller, max_queued: int) -> Job:
    pool = pool_store.get(conn, name, lock=True)
    if not pool.task.labels_whole_items and pool.task.label != "spans":
        raise Conflict("unsupported_task", f"No model can be trained for a {pool.task.name} pool.")
    if not run_store.is_running(conn, pool) and (refusal := views.obstacle(conn, pool, needs_classes=False)):
        raise refusal
    job_store.refuse_if_backed_up(conn, pool, max_queued)
    return jobs.get(conn, TRAIN.enqueue(conn, pool, seed=pool.settings.seed), caller)


def describe(pool: PoolRecord, model: StoredModel) -> Model:
    table = model.card.get("table")
    columns = table and [feature["name"] for feature in table["features"]]
    return Model(**model.card, columns=columns, stale=not model.is_current(pool))


def list_models(conn: Connection, name: str, paging: Paging) -> Page[Model]:
    pool = pool_store.get(conn, name)
    before = tables.models.c.version < sa.literal(int(paging.cursor or 2**31), sa.BigInteger)
    found = models.newest_first(conn, pool, before, limit=paging.limit + 1)
    page, cursor = split_page(found, paging.limit, lambda model: model.version)
    return Page(data=[describe(pool, model) for model in page], next_cursor=cursor)
