"""Takes suggestions in, and takes a source's away."""

from sqlalchemy import Connection

from nextpick.formats.label_cells import respelled
from nextpick.schemas.suggestions import SuggestionsAccepted, SuggestionsIn
from nextpick_server.api.labels.intake import new_classes
from nextpick_server.core.errors import Conflict, invalid_item
from nextpick_server.store import class_history, suggestions
from nextpick_server.store import items as item_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.label_rules import Entry
from nextpick_server.store.suggestions import Suggestion
from nextpick_server.work import auto_select


def add(conn: Connection, name: str, body: SuggestionsIn) -> SuggestionsAccepted:
    pool = pool_store.get(conn, name, lock=True)
    if not pool.task.labels_whole_items:
        raise Conflict("unsupported_task", f"A {pool.task.name} pool takes no suggestions.")
    keys = item_store.require_keys(conn, pool, [given.id for given in body.suggestions])
    found: dict[str, Suggestion] = {}
    for key, given in zip(keys, body.suggestions, strict=True):
        if given.id in found:
            raise invalid_item("repeated_item", given.id, "id", "it has two suggestions in this request.")
        label = None if given.label is None else pool.task.read(given.id, given.label, None)
        found[given.id] = Suggestion(key, body.source, label, given.confidence)
    named = (
        name for one in found.values() if one.label is not None for name in pool.task.classes_of(one.label)
    )
    if names := respelled(named, pool.classes):
        for item, one in found.items():
            label = None if one.label is None else pool.task.rename(one.label, names)
            found[item] = Suggestion(one.key, body.source, label, one.confidence)
    entries = (Entry(one.key, item, one.label, None, False) for item, one in found.items())
    added = new_classes(pool, entries)
    pool_store.learn_classes(conn, pool, added)
    class_history.note_provisional(conn, pool, added)
    if recorded := suggestions.put(conn, pool, body.source, list(found.values())):
        if any(one.label is None for one in found.values()):
            class_history.drop_unused(conn, pool, pool.classes)
        auto_select.consider(conn, pool)
    return SuggestionsAccepted(recorded=recorded, unchanged=len(found) - recorded)


def remove(conn: Connection, name: str, source: str) -> SuggestionsAccepted:
    pool = pool_store.get(conn, name, lock=True)
    if recorded := suggestions.drop_source(conn, pool, source):
        class_history.drop_unused(conn, pool, pool.classes)
        auto_select.consider(conn, pool)
    return SuggestionsAccepted(recorded=recorded, unchanged=0)
