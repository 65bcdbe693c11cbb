"""Labels that a language model or a rule proposes. They are no votes, and finish no item."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.sql import among, bulk_insert, bulk_select, json_text
from nextpick_server.core.tables import suggestions
from nextpick_server.store import class_history, picks
from nextpick_server.store import pools as pool_store
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks.task import Label


class Suggestion(NamedTuple):
    key: int
    source: str
    label: Label
    confidence: float | None


def find(conn: Connection, pool: PoolRecord, *where: ColumnElement[bool]) -> Iterator[Suggestion]:
    """With the classes under their present names, and without those of a class that has gone."""
    renamed = cache(lambda epoch: class_history.renamed_since(conn, pool, epoch))

    classes = set(pool.classes)

    @cache
    def as_now(text: str, epoch: int) -> Label:
        label = pool.task.rename(json.loads(text), renamed(epoch))
        return label if classes.issuperset(pool.task.classes_of(label)) else None

    query = sa.select(*suggestions.c["key", "source", "label", "confidence", "class_epoch"]).where(*where)
    for key, source, text, confidence, epoch in bulk_select(conn, query):
        if (label := as_now(text, epoch)) is not None:
            yield Suggestion(key, source, label, confidence)


def to_show(conn: Connection, pool: PoolRecord, keys: Sequence[int]) -> dict[int, Suggestion]:
    """Each item's surest. A random sample gets none, since people lean towards an answer that they see."""
    sampled = {key for key, origin in picks.origins(conn, keys).items() if picks.is_random_sample(origin)}
    found = find(conn, pool, among(conn, suggestions.c.key, set(keys) - sampled))
    return {one.key: one for one in sorted(found, key=lambda s: (-(s.confidence or 0), s.source))[::-1]}


def put(conn: Connection, pool: PoolRecord, source: str, given: Sequence[Suggestion]) -> int:
    """Replace the source's suggestions for these items, and count the changes. A label of None withdraws."""
    own = suggestions.c.source == source
    before = {s.key: s for s in find(conn, pool, own, among(conn, suggestions.c.key, [s.key for s in given]))}
    changed = [s for s in given if before.get(s.key) != (None if s.label is None else s)]
    if changed:
        conn.execute(
            suggestions.delete().where(own, among(conn, suggestions.c.key, [s.key for s in changed]))
        )
        rows = (
            (s.key, source, json_text(s.label), s.confidence, pool.class_epoch)
            for s in changed
            if s.label is not None
        )
        bulk_insert(conn, suggestions, suggestions.c.keys(), rows)
        _outdate(conn, pool)
    return len(changed)


def drop_source(conn: Connection, pool: PoolRecord, source: str) -> int:
    own = suggestions.delete().where(pool.owns(suggestions.c.key), suggestions.c.source == source)
    if count := conn.execute(own).rowcount:
        _outdate(conn, pool)
    return count


def _outdate(conn: Connection, pool: PoolRecord) -> None:
    """Like a setting, they change what rankings, reports and models should be. No poll waits for that."""
    pool_store.save(
        conn, pool, settings_version=pool.settings_version + 1, edited_version=pool.edited_version
    )
