"""How a pool's classes came to be: which were renamed, and which exist only because a label named them.

Every function that writes needs the pool's lock.
"""

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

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
    for step in conn.execute(steps.order_by(renaming.epoch)).scalars():
        names = step | {old: step.get(new, new) for old, new in names.items()}
    return {old: new for old, new in names.items() if old != new}


def note_coined(conn: Connection, pool: PoolRecord, names: Collection[str]) -> None:
    """Call it before the labels that name them are recorded."""
    if names:
        insert = upsert(conn, provisional_classes).values(pool_id=pool.id, since=pool.label_version)
        conn.execute(insert.on_conflict_do_nothing(), [{"name": name} for name in names])


def confirm(conn: Connection, pool: PoolRecord, names: Collection[str]) -> None:
    """These classes stay from now on, with or without a label."""
    if names:
        provisional = provisional_classes.c
        conn.execute(
            provisional_classes.delete().where(
                provisional.pool_id == pool.id, among(conn, provisional.name, names)
            )
        )


def drop_unused(conn: Connection, pool: PoolRecord, names: Collection[str]) -> None:
    """Remove those of the classes that a label or suggestion added and none uses now, such as a slip."""
    if not names or not pool.settings.open_classes:
        return
    provisional = provisional_classes.c
    found = sa.select(provisional.name, provisional.since).where(
        provisional.pool_id == pool.id, among(conn, provisional.name, names)
    )
    unused = {name for name, since in conn.execute(found).all() if not _is_used(conn, pool, name, since)}
    if unused:
        confirm(conn, pool, unused)
        kept = [name for name in pool.classes if name not in unused]
        pool_store.set_classes(conn, pool, kept, ordered=pool.classes_ordered)


def _is_used(conn: Connection, pool: PoolRecord, name: str, since: int) -> bool:
    """This ends soon: a common class is found early, and a slip has few labels after it."""

    def names_it(label: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
        # SQLite's LIKE ignores case.
        return sa.func.replace(text := sa.cast(label, sa.Text), json_text(name), "") != text

    event = label_events.c
    labels = sa.select(event.id).where(
        event.pool_id == pool.id, event.since > since, event.until.is_(None), names_it(event.label)
    )
    suggested = sa.select(suggestions.c.key).where(
        pool.owns(suggestions.c.key), names_it(suggestions.c.label)
    )
    return getattr(pool.settings.goal, "class_", None) == name or any(
        conn.execute(query.limit(1)).first() for query in (labels.order_by(event.since), suggested)
    )
