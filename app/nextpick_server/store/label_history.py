"""Writes the history of labels. An event is never changed, only ended by a later one.

Every function that writes needs the pool's lock.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.errors import invalid_item
from nextpick_server.core.sql import among, bulk_insert, bulk_select, json_text, now, slices
from nextpick_server.core.tables import item_states, label_events, offers
from nextpick_server.store import item_states as states
from nextpick_server.store import picks, ranking
from nextpick_server.store import pools as pool_store
from nextpick_server.store.item_states import UNTOUCHED, State
from nextpick_server.store.items import holds_at
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks.task import Label

STANDING = label_events.c.until.is_(None) & label_events.c.label.is_not(None)


@dataclass(frozen=True, slots=True)
class Entry:
    key: int
    id: str
    label: Label
    annotator: str | None = None
    final: bool = False


@dataclass(frozen=True, slots=True)
class Vote:
    """A label that stands."""

    label: Label
    annotator: str | None
    event_id: int
    final: bool


def votes(conn: Connection, *where: ColumnElement[bool]) -> dict[int, list[Vote]]:
    """By item, oldest first."""
    event = label_events.c
    query = sa.select(event.key, sa.cast(event.label, sa.Text), event.annotator, event.id, event.final)
    found = defaultdict(list)
    for key, text, annotator, event_id, final in conn.execute(query.where(*where).order_by(event.id)):
        found[key].append(Vote(json.loads(text), annotator, event_id, final))
    return found


def _consensus(pool: PoolRecord, some: Sequence[Vote]) -> Label:
    return pool.task.consensus([vote.label for vote in [v for v in some if v.final] or some])


def _stood(pool: PoolRecord) -> ColumnElement[bool]:
    """At the label version of `pool`, which may be a job's copy of it."""
    event = label_events.c
    return (event.pool_id == pool.id) & holds_at(label_events, pool.label_version) & event.label.is_not(None)


def _votes_in_turn(conn: Connection, pool: PoolRecord) -> Iterator[dict[int, list[Vote]]]:
    """Those that stand, for some items at a time: a million of them would take a gigabyte."""
    voted = sa.select(item_states.c.key).where(pool.owns(item_states.c.key), item_states.c.votes > 0)
    for keys in slices([key for (key,) in bulk_select(conn, voted)]):
        yield votes(conn, among(conn, label_events.c.key, keys), STANDING)


def consensus_at(conn: Connection, pool: PoolRecord) -> dict[int, Label]:
    """By key. Every job reads this, so it makes no object for each vote."""
    event = label_events.c
    rows = bulk_select(
        conn, sa.select(event.key, sa.cast(event.label, sa.Text)).where(_stood(pool)).order_by(event.since)
    )
    pairs = list(
        zip((key for key, _ in rows), json.loads(f"[{','.join(text for _, text in rows)}]"), strict=True)
    )
    if len(single := dict(pairs)) == len(pairs):
        return single
    grouped = defaultdict(list)
    for key, label in pairs:
        grouped[key].append(label)
    decided = {key: some[0].label for key, some in votes(conn, _stood(pool), event.final).items()}
    return {key: pool.task.consensus(labels) for key, labels in grouped.items()} | decided


def with_history(conn: Connection, keys: Iterable[int]) -> set[int]:
    return set(
        conn.execute(sa.select(label_events.c.key).where(among(conn, label_events.c.key, keys))).scalars()
    )


def classes_in_use(conn: Connection, pool: PoolRecord) -> set[str]:
    standing = (vote for found in _votes_in_turn(conn, pool) for some in found.values() for vote in some)
    return {name for vote in standing for name in pool.task.classes_of(vote.label)}


def record(
    conn: Connection, pool: PoolRecord, entries: Sequence[Entry], source: str, key_name: str | None
) -> int:
    """Add labels, corrections and retractions, and return how many changed anything.

    With one label an item, the latest stands, whoever gave the one before. With several, each annotator has
    one vote, and a retraction that names no annotator ends them all. A decision ends only the one before it.
    """
    keys = {entry.key for entry in entries}
    standing = votes(conn, among(conn, label_events.c.key, keys), STANDING)
    added: list[Entry] = []
    ended: list[int] = []
    for entry in entries:
        before = standing[entry.key]
        ends_all = pool.settings.labels_per_item == 1 or (entry.label is None and entry.annotator is None)
        if entry.final:
            ending = [vote for vote in before if vote.final]
        else:
            ending = [v for v in before if ends_all or (v.annotator == entry.annotator and not v.final)]
        entry = _extended(pool, entry, ending)
        same = [] if entry.label is None else [(entry.label, entry.annotator)]
        if [(vote.label, vote.annotator) for vote in ending] == same:
            continue
        # A label that is sent again must not undo the decision that overruled it.
        if same and not entry.final and [(v.label, v.annotator) for v in ending if not v.final] == same:
            continue
        added.append(entry)
        ended += [vote.event_id for vote in ending]
        standing[entry.key] = [vote for vote in before if vote not in ending]
        if entry.label is not None:
            standing[entry.key].append(Vote(entry.label, entry.annotator, 0, entry.final))
    if added:
        time = now(conn)
        _append(conn, pool, added, ended, source, key_name, time)
        _settle(conn, pool, {entry.key: standing[entry.key] for entry in added}, source, time)
    ranking.end_leases(conn, entries)
    return len(added)


def _extended(pool: PoolRecord, entry: Entry, ending: list[Vote]) -> Entry:
    if pool.task.extend is None or entry.label is None:
        return entry
    try:
        return replace(entry, label=pool.task.extend(ending[-1].label if ending else None, entry.label))
    except ValueError as error:
        raise invalid_item("invalid_label", entry.id, "label", f"{error}.") from None


def _append(
    conn: Connection,
    pool: PoolRecord,
    added: Sequence[Entry],
    ended: list[int],
    source: str,
    key_name: str | None,
    time: float,
) -> None:
    # Each event has its own version, so that the difference of two versions counts the changes between.
    first, last = pool.label_version + 1, pool.label_version + len(added)
    if ended:
        conn.execute(label_events.update().where(among(conn, label_events.c.id, ended)).values(until=last))
    columns = ("pool_id", "key", "label", "annotator", "key_name", "source", "created_at", "since", "final")
    rows = (
        (pool.id, e.key, json_text(e.label), e.annotator, key_name, source, time, version, e.final)
        for version, e in enumerate(added, first)
    )
    bulk_insert(conn, label_events, columns, rows)
    pool_store.save(conn, pool, label_version=last)


def _settle(
    conn: Connection, pool: PoolRecord, standing: dict[int, list[Vote]], source: str, time: float
) -> None:
    """Bring the items' states and their places in the ranking in line with their votes."""
    # A snapshot's labels are given truth, and ask for no second opinion.
    quota = 1 if source == "snapshot" else pool.settings.labels_per_item
    old, origins = states.load(conn, standing), picks.origins(conn, standing)
    new: dict[int, State] = {}
    for key, some in standing.items():
        before = old.get(key, UNTOUCHED)
        label = _consensus(pool, some) if some else None
        complete = (len(some) >= quota or any(vote.final for vote in some)) and pool.task.is_whole(label)
        origin = before.origin or origins.get(key)
        new[key] = State(label, len(some), complete, before.retired, time if some else None, origin)
    absent = states.save(conn, pool, old, new)
    wanted = {
        key: quota - s.votes
        for key, s in new.items()
        if 0 < s.votes < quota and not s.done and key not in absent
    }
    ranking.withdraw(conn, new.keys() - wanted.keys())
    ranking.ask_for_more(conn, pool, wanted)


def follow_quota(conn: Connection, pool: PoolRecord) -> None:
    """After `labels_per_item` has changed. An item that has had all its labels asks for no more."""
    state = item_states.c
    enough = sa.select(state.key).where(
        pool.owns(state.key), ~state.complete, state.votes >= pool.settings.labels_per_item
    )
    for keys in slices(conn.execute(enough).scalars().all()):
        old = states.load(conn, keys)
        states.save(conn, pool, old, {key: replace(before, complete=True) for key, before in old.items()})
        ranking.withdraw(conn, keys)
    conn.execute(
        offers.update().where(offers.c.pool_id == pool.id).values(wanted=pool.settings.labels_per_item)
    )
    ranking.follow_membership(conn, pool)


def rename_classes(
    conn: Connection, pool: PoolRecord, names: Mapping[str, str], key_name: str | None
) -> None:
    """Follow a renaming with new events, so that the history keeps what each annotator chose."""
    if not names:
        return
    time = now(conn)
    for standing in _votes_in_turn(conn, pool):
        keys = [
            key
            for key, some in standing.items()
            if any(name in names for vote in some for name in pool.task.classes_of(vote.label))
        ]
        # All of an item's votes are written again, since their order breaks ties.
        renamed = {k: [replace(v, label=pool.task.rename(v.label, names)) for v in standing[k]] for k in keys}
        added = [Entry(key, "", v.label, v.annotator, v.final) for key in keys for v in renamed[key]]
        ended = [vote.event_id for key in keys for vote in standing[key]]
        _append(conn, pool, added, ended, "class_change", key_name, time)
        old = states.load(conn, keys)
        states.save(conn, pool, old, {k: replace(old[k], label=_consensus(pool, renamed[k])) for k in keys})
