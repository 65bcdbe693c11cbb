"""Takes labels in, and lists them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.formats.label_cells import respelled
from nextpick.formats.limits import DEFAULT_LIMITS
from nextpick.formats.values import checked_label
from nextpick_server.api.labels.schemas import (
    CurrentLabel,
    HistoryQuery,
    LabelEvent,
    LabelsAccepted,
    LabelsIn,
    Renames,
)
from nextpick_server.core import memory
from nextpick_server.core.errors import invalid_item
from nextpick_server.core.fields import Page, Paging, split_page
from nextpick_server.core.sql import among
from nextpick_server.core.tables import item_states, items, label_events
from nextpick_server.store import class_history, label_history
from nextpick_server.store import items as item_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.keys import Caller
from nextpick_server.store.label_history import Entry
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select


def add(
    conn: Connection, name: str, body: LabelsIn, caller: Caller, *, final: bool = False
) -> LabelsAccepted:
    own_only = body.own_only or caller.annotator is not None
    for given in body.labels:
        given.annotator = caller.acting_as(given.annotator)
        if own_only and not final and given.annotator is None:
            raise invalid_item("invalid_request", given.id, "annotator", "`own_only` needs its annotator.")
    pool = pool_store.get(conn, name, lock=True)
    _refuse_repeats(pool, body)
    keys = item_store.require_keys(conn, pool, [given.id for given in body.labels])
    data = item_store.facts(conn, "data", pool.version, keys) if pool.task.check_against else {}
    entries = []
    for key, given in zip(keys, body.labels, strict=True):
        label = None
        if given.label is not None:
            checked_label(given.label, given.id, DEFAULT_LIMITS)
            label = pool.task.read(given.id, given.label, data.get(key))
        entries.append(Entry(key, given.id, label, given.annotator, final))
    if body.class_epoch is not None:
        entries = _renamed(pool, entries, class_history.renamed_since(conn, pool, body.class_epoch))
    elif own_only:
        entries = _renamed(pool, entries, _former_names(conn, pool, entries))
    named = (name for e in entries if e.label is not None for name in pool.task.classes_of(e.label))
    entries = _renamed(pool, entries, respelled(named, pool.classes))
    coined = new_classes(pool, entries)
    pool_store.learn_classes(conn, pool, coined)
    source, overruled = "review" if final else "labels", None
    if own_only:
        class_history.note_coined(conn, pool, coined)
        recorded, overruled = label_history.record_own(conn, pool, entries, source, caller.name)
    else:
        recorded = label_history.record(conn, pool, entries, source, caller.name)
    if recorded:
        auto_select.consider(conn, pool)
    return LabelsAccepted(
        recorded=recorded,
        unchanged=len(entries) - recorded,
        labelled=pool.labelled_count,
        overruled=overruled,
    )


def _renamed(pool: PoolRecord, entries: list[Entry], names: Mapping[str, str]) -> list[Entry]:
    if not names:
        return entries
    return [e if e.label is None else replace(e, label=pool.task.rename(e.label, names)) for e in entries]


def _former_names(conn: Connection, pool: PoolRecord, entries: list[Entry]) -> dict[str, str]:
    """Without an epoch, only a name that is no class any more is surely an old one."""
    named = {name for e in entries if e.label is not None for name in pool.task.classes_of(e.label)}
    if not (unknown := named.difference(pool.classes)):
        return {}
    return {old: new for old, new in class_history.renamed_since(conn, pool, 0).items() if old in unknown}


def renames(conn: Connection, pool: PoolRecord, since: int) -> Renames:
    renamed = class_history.renamed_since(conn, pool, since)
    return Renames(class_epoch=pool.class_epoch, classes=pool.classes, renamed=renamed)


def _refuse_repeats(pool: PoolRecord, body: LabelsIn) -> None:
    """One request may name an item twice only for the votes of different annotators."""
    seen: dict[str, set[str | None]] = {}
    for given in body.labels:
        voters = seen.setdefault(given.id, set())
        voter = given.annotator if pool.settings.labels_per_item > 1 else None
        if voters and (voter is None or not voters.isdisjoint({voter, None})):
            raise invalid_item("repeated_item", given.id, "id", "it is labelled twice in this request.")
        voters.add(voter)


def new_classes(pool: PoolRecord, entries: Iterable[Entry]) -> set[str]:
    """The classes that the labels would add, if the pool allows that."""
    known, new = set(pool.classes), set()
    for entry in entries:
        for name in () if entry.label is None else pool.task.classes_of(entry.label):
            if name not in known and not pool.settings.open_classes:
                cause = f"the pool has no class {name!r}. Add it with POST /pools/{pool.name}/classes."
                raise invalid_item("unknown_class", entry.id, "label", cause)
            new.add(name)
    return new - known


def current(conn: Connection, pool: PoolRecord, paging: Paging) -> Page[CurrentLabel]:
    state = item_states.c
    query = sa.select(state.key).where(
        pool.owns(state.key), state.key >= pool.first_key + int(paging.cursor or 0), state.votes > 0
    )
    found = conn.execute(query.order_by(state.key).limit(paging.limit + 1)).scalars().all()
    room = item_store.fitting(conn, pool.version, found[: paging.limit], ("labels",))
    keys, cursor = split_page(found, room, lambda key: key - pool.first_key + 1)
    chosen = sa.select(item_states, items.c.id).join(items, items.c.key == state.key)
    rows = conn.execute(chosen.where(among(conn, state.key, keys)).order_by(state.key))
    votes = label_history.votes(conn, among(conn, label_events.c.key, keys), label_history.STANDING)
    page = [
        CurrentLabel(**row._mapping, annotators=[vote.annotator for vote in votes[row.key] if vote.annotator])
        for row in rows
    ]
    return Page(data=page, next_cursor=cursor)


def history(conn: Connection, pool: PoolRecord, query: HistoryQuery) -> Page[LabelEvent]:
    event = label_events.c
    select = (
        sa.select(
            event.since.label("sequence"),
            items.c.id,
            *event["label", "annotator", "key_name", "source", "created_at"],
            label_history.STANDING.label("current"),
        )
        .join(items, items.c.key == event.key)
        .where(event.since > int(query.cursor or 0))
    )
    if query.id is None:
        select = select.where(event.pool_id == pool.id)
    else:
        select = select.where(event.key == item_store.require_keys(conn, pool, [query.id])[0])
    if query.annotator is not None:
        select = select.where(event.annotator == query.annotator)
    select = select.order_by(event.since)
    length = sa.func.coalesce(sa.func.length(sa.cast(event.label, sa.Text)), 0)
    lengths = conn.execute(select.with_only_columns(length).limit(query.limit)).scalars()
    room = item_store.fitting_weights(memory.WORST_SWELLING * one for one in lengths)
    rows, cursor = split_page(conn.execute(select.limit(room + 1)).all(), room, lambda row: row.sequence)
    return Page(data=[LabelEvent(**row._mapping) for row in rows], next_cursor=cursor)
