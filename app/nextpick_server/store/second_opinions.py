"""Tells the answer to a request for a second opinion from a correction."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import among, one_of, upsert
from nextpick_server.core.tables import offers, shown_again
from nextpick_server.store import label_history
from nextpick_server.store.label_rules import Entry
from nextpick_server.store.pools import PoolRecord

_ASKED = sa.union_all(
    sa.select(offers.c.key, sa.false()).where(one_of(offers.c.key), offers.c.again),
    sa.select(shown_again.c.key, sa.true()).where(one_of(shown_again.c.key, "same")),
)
_SHOWN = sa.select(shown_again.c.key).where(one_of(shown_again.c.key))


def not_yet_shown(conn: Connection, keys: Collection[int]) -> set[int]:
    return set(keys).difference(conn.scalars(_SHOWN, {"keys": keys})) if keys else set()


def note_shown(conn: Connection, keys: Collection[int]) -> None:
    """Unlike a lease, the note outlasts a release and a new ranking, and needs no name."""
    if keys:
        conn.execute(upsert(conn, shown_again).on_conflict_do_nothing(), [{"key": key} for key in keys])


def marked(conn: Connection, pool: PoolRecord, entries: Sequence[Entry]) -> list[Entry]:
    """With `further` set on those that were asked for. Needs the pool's lock, and they must be recorded.

    Someone who has answered an item before corrects that answer, unless they were given the item again.
    """
    keys = [entry.key for entry in entries if entry.label is not None]
    asked = conn.execute(_ASKED, {"keys": keys, "same": keys}).all() if keys and pool.settings.goal else ()
    if not asked:
        return list(entries)
    wanted, shown = {key for key, _ in asked}, {key for key, was_shown in asked if was_shown}
    voters = label_history.voters(conn, wanted)
    labelled = {key for key, _ in voters}

    def is_further(entry: Entry) -> bool:
        if entry.label is None or entry.key not in labelled:
            return False
        return entry.key in shown or (
            entry.annotator is not None and (entry.key, entry.annotator) not in voters
        )

    found = [replace(entry, further=True) if is_further(entry) else entry for entry in entries]
    conn.execute(shown_again.delete().where(among(shown_again.c.key, [e.key for e in found if e.further])))
    return found
