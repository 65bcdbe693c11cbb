"""Reads an export page by page, each in a transaction of its own, so that a slow download blocks nothing."""

from collections.abc import Iterator

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.exports import ExportQuery, Format
from nextpick_server.api.exports import columns, row_columns
from nextpick_server.api.exports.columns import Plan
from nextpick_server.api.exports.writers import PREDICTION, PROVENANCE, SOURCE, SPLIT, WRITERS, Page
from nextpick_server.api.items.selection import Selection
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import exists, select_columns
from nextpick_server.core.tables import item_states, picks
from nextpick_server.store import machine_labels, pool_columns, reliabilities
from nextpick_server.store import pools as pool_store
from nextpick_server.store.picks import HELD_OUT
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.predictions import Predictions
from nextpick_server.work import views

PAGE_ITEMS = 10_000
_FIRST_PAGE_ITEMS = 32
_PAGE_SIZE = 2**20
"""Of the data, metadata and labels in it, as text."""


def planned(db: Database, pool: PoolRecord, query: ExportQuery, predictions: Predictions | None) -> Plan:
    with db.read() as conn:
        only = Selection(conn, _unchanged(conn, pool), query, predictions).all() if query.is_given else None
        if query.format not in WRITERS:
            return Plan(pool, query, only)
        split = bool(pool.settings.holdout_in_effect) or exists(conn, pool.owns(picks.c.key), HELD_OUT)
    shown = predictions if query.predictions else None
    return Plan(pool, query, only, query.predictions or query.is_given, shown, split)


def as_table(db: Database, plan: Plan, format: Format) -> Iterator[bytes]:
    with db.read() as conn:
        described = pool_columns.described(conn, plan.pool)
    own = row_columns.of_pool(described, PROVENANCE | PREDICTION | SOURCE | SPLIT)
    return WRITERS[format][1](pages(db, plan), plan.pool.settings.task, plan.further, own)


def pages(db: Database, plan: Plan) -> Iterator[Page]:
    start, only, machine = plan.pool, plan.only, plan.query.machine_labels
    with db.read() as conn:
        audit = machine_labels.certified(conn, start) if machine else None
        assessed = reliabilities.confidences(conn, start)
    everything = plan.unlabelled or audit is not None
    first, end, count = start.first_key, start.first_key + start.row_count, _FIRST_PAGE_ITEMS
    while first < end:
        with db.read() as conn:
            pool = _unchanged(conn, start)
            if only is not None:
                keys = only[only.searchsorted(first) :][:count].tolist()
            elif everything:
                keys = list(range(first, min(first + count, end)))
            else:
                keys = _labelled(conn, first, end, count)
            if not keys:
                return
            size = columns.size(conn, pool, keys)
            # Aims a little low, since a page that turns out too big has to be measured again.
            count = max(1, min(PAGE_ITEMS, 8 * len(keys), len(keys) * _PAGE_SIZE * 7 // (8 * size + 1)))
            if size > _PAGE_SIZE and len(keys) > 1:
                continue
            if audit and ((now := machine_labels.with_cut(conn, pool)) is None or now.number != audit.number):
                detail = "The machine labels were withdrawn during the export."
                raise Conflict("machine_labels_changed", detail)
            by_machine = machine_labels.of(conn, pool, audit, keys) if machine else None
            page = columns.read(conn, pool, keys, plan, by_machine, assessed)
        if page["id"]:
            yield page
        first = keys[-1] + 1


def _labelled(conn: Connection, first: int, end: int, count: int) -> list[int]:
    state = item_states.c
    query = sa.select(state.key).where(state.key.between(first, end - 1), state.votes > 0)
    return sorted(select_columns(conn, query.order_by(state.key).limit(count))[0])


def _unchanged(conn: Connection, start: PoolRecord) -> PoolRecord:
    pool = pool_store.get(conn, start.id)
    if views.names_changed(pool, start.class_epoch, start.settings_version):
        raise Conflict("classes_changed", "The classes changed during the export.")
    return pool
