"""Labels that a language model or a rule proposes. They are no votes, and finish no item."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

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
    error: str | None = None
    """Why the source's answer is no label."""


def find(conn: Connection, pool: PoolRecord, *where: ColumnElement[bool]) -> Iterator[Suggestion]:
    return (one for one in with_errors(conn, pool, *where) if one.error is None)


def with_errors(conn: Connection, pool: PoolRecord, *where: ColumnElement[bool]) -> Iterator[Suggestion]:
    """With the classes under their present names. One that names a class that has gone is an error."""
    renamed = cache(lambda epoch: class_history.renamed_since(conn, pool, epoch))

    classes = set(pool.classes)

    @cache
    def as_now(text: str, epoch: int) -> Label:
        label = pool.task.rename(json.loads(text), renamed(epoch))
        return label if classes.issuperset(pool.task.classes_of(label)) else None

    for key, source, text, confidence, epoch, error in bulk_select(conn, suggestions.select().where(*where)):
        if error is None and (label := as_now(text, epoch)) is not None:
            yield Suggestion(key, source, label, confidence)
        else:
            yield Suggestion(key, source, None, None, error or "The pool no longer has its class.")


def to_show(conn: Connection, pool: PoolRecord, keys: Sequence[int]) -> dict[int, Suggestion]:
    """Each item's surest. A random sample gets none, since people lean towards an answer that they see."""
    sampled = {key for key, origin in picks.origins(conn, keys).items() if picks.is_random_sample(origin)}
    found = find(conn, pool, among(suggestions.c.key, set(keys) - sampled))
    return {one.key: one for one in sorted(found, key=lambda s: (-(s.confidence or 0), s.source))[::-1]}


def put(conn: Connection, pool: PoolRecord, source: str, given: Sequence[Suggestion]) -> int:
    """Replace the source's suggestions for these items, and count the changes.

    One with neither a label nor an error withdraws.
    """
    own = suggestions.c.source == source
    current = with_errors(conn, pool, own, among(suggestions.c.key, [s.key for s in given]))
    before, after = {s.key: s for s in current}, {s.key: s for s in given if s.label is not None or s.error}
    changed = [s for s in given if before.get(s.key) != after.get(s.key)]
    if changed:
        conn.execute(suggestions.delete().where(own, among(suggestions.c.key, [s.key for s in changed])))
        rows = (
            (s.key, source, json_text(s.label) or "null", s.confidence, pool.class_epoch, s.error)
            for s in changed
            if s.key in after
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
    pool_store.save(conn, pool, settings_version=pool.settings_version + 1)
