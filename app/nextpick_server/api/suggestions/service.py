"""Takes suggestions in, lists and removes a source's, and picks the items to ask it about."""

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.fields import Page
from nextpick.schemas.suggestions import (
    AskIn,
    StoredSuggestion,
    SuggestionIn,
    SuggestionsAccepted,
    SuggestionsIn,
    SuggestionsQuery,
    error_text,
)
from nextpick_server.core import tables
from nextpick_server.core.errors import Conflict, Invalid, invalid_item
from nextpick_server.core.sql import among
from nextpick_server.store import class_history, suggestions
from nextpick_server.store import items as item_store
from nextpick_server.store.paging import read_page
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.suggestions import Suggestion
from nextpick_server.work import auto_select
from nextpick_server.work.rankings import ASK, AskInputs


def add(conn: Connection, pool: PoolRecord, body: SuggestionsIn) -> SuggestionsAccepted:
    _require_whole_items(pool)
    keys = item_store.require_keys(conn, pool, [given.id for given in body.suggestions])
    by_key: dict[int, Suggestion] = {}
    for key, given in zip(keys, body.suggestions, strict=True):
        if key in by_key:
            raise invalid_item("repeated_item", given.id, "id", "it has two suggestions in this request.")
        by_key[key] = _read(pool, key, body.source, given)
    found = list(by_key.values())
    if names := class_history.present_names(conn, pool, [one.label for one in found], body.class_epoch):
        found = [one._replace(label=one.label and pool.task.rename(one.label, names)) for one in found]
    unknown = set(pool.task.classes_in(one.label for one in found)).difference(pool.classes)
    if pool.settings.open_classes:
        class_history.add_provisional(conn, pool, unknown)
    else:
        for place, one in enumerate(found):
            if invented := unknown.intersection(pool.task.classes_in([one.label])):
                found[place] = _no_class(one.key, body.source, min(invented))
    if recorded := suggestions.put(conn, pool, body.source, found):
        if any(one.label is None for one in found):
            class_history.drop_unused(conn, pool, pool.classes)
        auto_select.consider(conn, pool)
    errors = sum(one.error is not None for one in found)
    return SuggestionsAccepted(recorded=recorded, unchanged=len(found) - recorded, errors=errors)


def _require_whole_items(pool: PoolRecord) -> None:
    if not pool.task.labels_whole_items:
        raise Conflict("unsupported_task", f"A {pool.task.name} pool takes no suggestions.")


def _read(pool: PoolRecord, key: int, source: str, given: SuggestionIn) -> Suggestion:
    if given.label is None:
        return Suggestion(key, source, None, None, given.error)
    try:
        return Suggestion(key, source, pool.task.read(given.id, given.label, None), given.confidence)
    except Invalid:
        # A text that cannot be a name, such as a refusal's paragraph, is the source's fault. A wrong shape
        # is the caller's.
        names = {"class": [given.label], "classes": given.label}.get(pool.task.label)
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise
        return _no_class(key, source, ", ".join(names))


def _no_class(key: int, source: str, answer: str) -> Suggestion:
    return Suggestion(key, source, None, None, error_text(f"Not a class: {answer}"))


def list_source(conn: Connection, pool: PoolRecord, query: SuggestionsQuery) -> Page[StoredSuggestion]:
    column = tables.suggestions.c
    own = column.source == query.source
    rows, cursor = read_page(conn, sa.select(column.key).where(pool.owns(column.key), own), column.key, query)
    ids = item_store.find_ids(conn, keys := [row.key for row in rows])
    page = [
        StoredSuggestion(id=ids[one.key], label=one.label, confidence=one.confidence, error=one.error)
        for one in sorted(suggestions.with_errors(conn, pool, own, among(column.key, keys)))
    ]
    return Page(data=page, next_cursor=cursor)


def start_asking(conn: Connection, pool: PoolRecord, body: AskIn) -> str:
    _require_whole_items(pool)
    return ASK.enqueue(conn, pool, AskInputs(body.source), strategy=body.strategy, batch_size=body.limit)


def remove(conn: Connection, pool: PoolRecord, source: str) -> SuggestionsAccepted:
    if recorded := suggestions.drop_source(conn, pool, source):
        class_history.drop_unused(conn, pool, pool.classes)
        auto_select.consider(conn, pool)
    return SuggestionsAccepted(recorded=recorded, unchanged=0, errors=0)
