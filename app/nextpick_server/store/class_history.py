"""How a pool's classes came to be: which were renamed, and which exist only because a label named them.

Every function that writes needs the pool's lock.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.formats.label_cells import respelled
from nextpick_server.core.sql import among, json_text, upsert
from nextpick_server.core.tables import class_renames, label_events, provisional_classes, suggestions
from nextpick_server.store import pools as pool_store
from nextpick_server.store.pools import PoolRecord


def note_renaming(conn: Connection, pool: PoolRecord, names: Mapping[str, str]) -> None:
    """`names`, old to new, began the pool's present class epoch."""
    if names:
        conn.execute(class_renames.insert().values(pool_id=pool.id, epoch=pool.class_epoch, names=names))
        confirm(conn, pool, [*names, *names.values()])


def renamed_since(conn: Connection, pool: PoolRecord, epoch: int) -> dict[str, str]:
    """What the names of that epoch are called now, where that differs."""
    if epoch >= pool.class_epoch:
        return {}
    renaming = class_renames.c
    steps = sa.select(renaming.names).where(renaming.pool_id == pool.id, renaming.epoch > epoch)
    names: dict[str, str] = {}
    for step in conn.scalars(steps.order_by(renaming.epoch)):
        names = step | {old: step.get(new, new) for old, new in names.items()}
    return {old: new for old, new in names.items() if old != new}


def present_names(
    conn: Connection, pool: PoolRecord, labels: Iterable[Any], epoch: int | None
) -> dict[str, str]:
    """The pool's names for a caller's classes, where those are of an earlier `epoch` or spelled otherwise."""
    renamed = {} if epoch is None else renamed_since(conn, pool, epoch)
    named = pool.task.classes_in(labels)
    spellings = respelled((renamed.get(name, name) for name in named), pool.classes)
    return spellings | {old: spellings.get(new, new) for old, new in renamed.items()}


def add_provisional(conn: Connection, pool: PoolRecord, names: Iterable[str]) -> None:
    """Add those that are new as classes that go with their last label. Call it before that is recorded."""
    if new := set(names).difference(pool.classes):
        pool_store.learn_classes(conn, pool, new)
        insert = upsert(conn, provisional_classes).values(pool_id=pool.id, since=pool.label_version)
        conn.execute(insert.on_conflict_do_nothing(), [{"name": name} for name in new])


def _provisional(pool: PoolRecord, names: Collection[str]) -> sa.ColumnElement[bool]:
    return (provisional_classes.c.pool_id == pool.id) & among(provisional_classes.c.name, names)


def confirm(conn: Connection, pool: PoolRecord, names: Collection[str]) -> None:
    """These classes stay from now on, with or without a label."""
    if names:
        conn.execute(provisional_classes.delete().where(_provisional(pool, names)))


def drop_unused(conn: Connection, pool: PoolRecord, names: Collection[str]) -> None:
    """Remove those of the classes that a label or suggestion added and none uses now, such as a slip."""
    if not names or not pool.settings.open_classes:
        return
    found = sa.select(provisional_classes.c.name, provisional_classes.c.since).where(
        _provisional(pool, names)
    )
    since = dict(conn.execute(found).all())
    unused = _unused(conn, pool, set(since), min(since.values())) if since else set()
    if unused:
        confirm(conn, pool, unused)
        kept = [name for name in pool.classes if name not in unused]
        pool_store.set_classes(conn, pool, kept, ordered=pool.classes_ordered)


def _unused(conn: Connection, pool: PoolRecord, names: set[str], since: int) -> set[str]:
    """One pass for all the names. It ends soon: a common class is found early, and a slip has few labels
    after it.
    """
    event = label_events.c
    labels = sa.select(sa.cast(event.label, sa.Text)).where(
        event.pool_id == pool.id, event.since > since, event.until.is_(None), event.label.is_not(None)
    )
    suggested = sa.select(suggestions.c.label).where(
        pool.owns(suggestions.c.key), suggestions.c.error.is_(None)
    )
    unused = names - {getattr(pool.settings.goal, "class_", None)}
    for query, place in ((labels, event.since), (suggested, suggestions.c.key)):
        if len(unused) == 1:
            # The database searches for one name faster than it hands the rows over.
            (name,), column = unused, query.selected_columns[0]
            query = query.where(sa.func.replace(column, json_text(name), "") != column)
        for text in _in_growing_pages(conn, query, place) if unused else ():
            unused.difference_update(pool.task.classes_of(json.loads(text)))
            if not unused:
                break
    return unused


def _in_growing_pages(conn: Connection, query: sa.Select[Any], place: sa.ColumnElement[int]) -> Iterator[str]:
    """`place` orders the rows. Those that share one stay on one page."""
    start, size = 0, 1
    places = query.with_only_columns(place).order_by(place)
    while found := conn.scalars(places.where(place >= start).limit(size)).all():
        yield from conn.scalars(query.where(place.between(start, found[-1]))).all()
        start, size = found[-1] + 1, min(8 * size, 4096)
