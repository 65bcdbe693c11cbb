"""Lists labels."""

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.fields import Page, Paging, split_page
from nextpick.schemas.labels import CurrentLabel, HistoryQuery, LabelEvent, Renames
from nextpick_server.core import memory
from nextpick_server.core.sql import among
from nextpick_server.core.tables import item_states, items, label_events
from nextpick_server.store import class_history, label_history
from nextpick_server.store import items as item_store
from nextpick_server.store.pools import PoolRecord

EVENTS = sa.select(
    label_events.c.since.label("sequence"),
    items.c.id,
    *label_events.c["label", "annotator", "key_name", "source", "further", "created_at"],
    label_history.CURRENT.label("current"),
).join(items, items.c.key == label_events.c.key)
"""Each row is a `LabelEvent`."""


def renames(conn: Connection, pool: PoolRecord, since: int) -> Renames:
    renamed = class_history.renamed_since(conn, pool, since)
    return Renames(class_epoch=pool.class_epoch, classes=pool.classes, renamed=renamed)


def current(conn: Connection, pool: PoolRecord, paging: Paging) -> Page[CurrentLabel]:
    state = item_states.c
    query = sa.select(state.key).where(
        pool.owns(state.key), state.key >= pool.first_key + int(paging.cursor or 0), state.votes > 0
    )
    found = conn.scalars(query.order_by(state.key).limit(paging.limit + 1)).all()
    room = item_store.fitting(conn, pool.version, found[: paging.limit], ("labels",))
    keys, cursor = split_page(found, room, lambda key: key - pool.first_key + 1)
    chosen = sa.select(item_states, items.c.id).join(items, items.c.key == state.key)
    rows = conn.execute(chosen.where(among(state.key, keys)).order_by(state.key))
    votes = label_history.current_votes(conn, keys)
    page = [
        CurrentLabel(**row._mapping, annotators=[vote.annotator for vote in votes[row.key] if vote.annotator])
        for row in rows
    ]
    return Page(data=page, next_cursor=cursor)


def history(conn: Connection, pool: PoolRecord, query: HistoryQuery) -> Page[LabelEvent]:
    event = label_events.c
    select = EVENTS.where(event.since > int(query.cursor or 0))
    if query.id is None:
        select = select.where(event.pool_id == pool.id)
    else:
        select = select.where(event.key == item_store.require_keys(conn, pool, [query.id])[0])
    if query.annotator is not None:
        select = select.where(event.annotator == query.annotator)
    select = select.order_by(event.since)
    length = sa.func.coalesce(sa.func.length(sa.cast(event.label, sa.Text)), 0)
    lengths = conn.scalars(select.with_only_columns(length).limit(query.limit))
    room = item_store.fitting_weights(memory.WORST_SWELLING * one for one in lengths)
    rows, cursor = split_page(conn.execute(select.limit(room + 1)).all(), room, lambda row: row.sequence)
    return Page(data=[LabelEvent(**row._mapping) for row in rows], next_cursor=cursor)
