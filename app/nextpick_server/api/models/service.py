"""Starts training, and shows and manages the versions."""

from collections.abc import Callable

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.fields import Page, Paging, split_page
from nextpick.schemas.models import Model, ModelIn
from nextpick_server.core import tables
from nextpick_server.core.errors import Conflict
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import models
from nextpick_server.store.models import StoredModel
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import live_model, views
from nextpick_server.work.training import CANNOT_TUNE, TRAIN, TrainInputs, can_tune


def start(conn: Connection, pool: PoolRecord, body: ModelIn) -> str:
    if refusal := views.cannot_train(conn, pool):
        raise refusal
    if body.tune and not run_store.is_running(conn, pool) and not can_tune(conn, pool):
        raise Conflict("unsupported_task", CANNOT_TUNE)
    return TRAIN.enqueue(conn, pool, TrainInputs(body.tune), seed=pool.settings.seed)


def _describe(pool: PoolRecord, model: StoredModel, live: StoredModel | None) -> Model:
    table = model.card.get("table") or model.card.get("beside")
    return Model(
        **model.card,
        columns=table and [feature["name"] for feature in table["features"]],
        stale=not model.is_current(pool),
        live=model.live,
        promoted=model.promoted,
        waiting=live_model.why_it_waits(model, live) if live and model.version > live.version else None,
        expires_at=model.erased_at and model.erased_at + models.GRACE_SECONDS,
        tuned=model.tuned is not None,
    )


def list_models(conn: Connection, pool: PoolRecord, paging: Paging) -> Page[Model]:
    before = tables.models.c.version < sa.literal(int(paging.cursor or 2**31), sa.BigInteger)
    found, live = models.newest_first(conn, pool, before, limit=paging.limit + 1), models.live(conn, pool)
    page, cursor = split_page(found, paging.limit, lambda model: model.version)
    return Page(data=[_describe(pool, model, live) for model in page], next_cursor=cursor)


def live_after(
    conn: Connection, pool: PoolRecord, change: Callable[[Connection, PoolRecord, int], None], version: int
) -> Model:
    change(conn, pool, version)
    return _describe(pool, models.get(conn, pool), None)
