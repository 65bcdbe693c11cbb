"""Writes the history of labels. An event is never changed, only ended by a later one.

Every function that writes needs the pool's lock.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.errors import Conflict, invalid_item
from nextpick_server.core.sql import among, bulk_insert, bulk_select, json_text, now, one_of, slices
from nextpick_server.core.tables import item_states, label_events, offers
from nextpick_server.store import class_history, picks, ranking, region_owners
from nextpick_server.store import item_states as states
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
    late: bool = False
    key_name: str | None = None
    """Of the API key that sent it."""


@dataclass(frozen=True, slots=True)
class Vote:
    """A label that stands."""

    label: Label
    annotator: str | None
    event_id: int
    final: bool
    late: bool = False


@dataclass(frozen=True, slots=True)
class _Change:
    added: list[Entry]
    ended: list[Vote]
    standing: dict[int, list[Vote]]
    recorded: list[bool]
    """For each entry that was given, whether it changes anything."""


_Rule = Callable[[Entry, list[Vote]], tuple[Entry, list[Vote]]]
"""From an entry and its item's votes to the entry as it is recorded, and the votes that it ends."""


_VOTES = sa.select(
    label_events.c.key,
    sa.cast(label_events.c.label, sa.Text),
    *label_events.c["annotator", "id", "final", "late"],
).order_by(label_events.c.id)
_STANDING_VOTES = _VOTES.where(one_of(label_events.c.key), STANDING)


def votes(conn: Connection, *where: ColumnElement[bool]) -> dict[int, list[Vote]]:
    """By item, oldest first."""
    return _by_item(conn.execute(_VOTES.where(*where)))


def _by_item(rows: Iterable[Any]) -> dict[int, list[Vote]]:
    found = defaultdict(list)
    for key, text, *rest in rows:
        found[key].append(Vote(json.loads(text), *rest))
    return found


def _consensus(pool: PoolRecord, some: Sequence[Vote]) -> Label:
    """A decision comes before the votes, and a late vote counts only when it is the first that is left."""
    deciding = [v for v in some if v.final] or [v for v in some if not v.late] or some[:1]
    return pool.task.consensus([vote.label for vote in deciding])


def _stood(pool: PoolRecord) -> ColumnElement[bool]:
    """At the label version of `pool`, which may be a job's copy of it."""
    event = label_events.c
    return (event.pool_id == pool.id) & holds_at(label_events, pool.label_version) & event.label.is_not(None)


def _stood_for(conn: Connection, version: int, keys: Collection[int]) -> ColumnElement[bool]:
    event = label_events.c
    return among(conn, event.key, keys) & holds_at(label_events, version) & event.label.is_not(None)


def _votes_in_turn(conn: Connection, pool: PoolRecord) -> Iterator[dict[int, list[Vote]]]:
    """Those that stand, for some items at a time: a million of them would take a gigabyte."""
    voted = sa.select(item_states.c.key).where(pool.owns(item_states.c.key), item_states.c.votes > 0)
    for keys in slices([key for (key,) in bulk_select(conn, voted)]):
        yield votes(conn, among(conn, label_events.c.key, keys), STANDING)


def consensus_at(conn: Connection, pool: PoolRecord, keys: Collection[int] | None = None) -> dict[int, Label]:
    """By key, in the order of the items' first votes. It makes no object for each vote."""
    stood = _stood(pool) if keys is None else _stood_for(conn, pool.label_version, keys)
    event = label_events.c
    rows = bulk_select(
        conn, sa.select(event.key, sa.cast(event.label, sa.Text)).where(stood).order_by(event.since)
    )
    pairs = list(
        zip((key for key, _ in rows), json.loads(f"[{','.join(text for _, text in rows)}]"), strict=True)
    )
    if len(single := dict(pairs)) == len(pairs):
        return single
    grouped = defaultdict(list)
    for key, label in pairs:
        grouped[key].append(label)
    unequal = conn.execute(sa.select(event.key).where(stood, event.final | event.late)).scalars()
    their_votes = votes(conn, stood, among(conn, event.key, set(unequal)))
    decided = {key: _consensus(pool, some) for key, some in their_votes.items()}
    return {key: pool.task.consensus(labels) for key, labels in grouped.items()} | decided


def advance(conn: Connection, pool: PoolRecord, consensus: dict[int, Label], version: int) -> bool:
    """Bring the result of `consensus_at` from an earlier version to the pool's, if its order allows that."""
    event = label_events.c
    since_then = (event.pool_id == pool.id, event.since > version, event.since <= pool.label_version)
    changed = set(conn.execute(sa.select(event.key).where(*since_then)).scalars())
    first_votes = sa.select(event.key, sa.func.min(event.since)).group_by(event.key)
    before, after = (
        dict(conn.execute(first_votes.where(_stood_for(conn, at, changed))).all())
        for at in (version, pool.label_version)
    )
    moved = {key for key in changed if before.get(key) != after.get(key)}
    if any(after[key] <= version for key in moved & after.keys()):
        return False
    for key in moved:
        consensus.pop(key, None)
    consensus |= consensus_at(conn, pool, changed)
    return True


def with_history(conn: Connection, keys: Iterable[int]) -> set[int]:
    return set(
        conn.execute(sa.select(label_events.c.key).where(among(conn, label_events.c.key, keys))).scalars()
    )


def voted_on(conn: Connection, keys: Iterable[int], annotator: str) -> set[int]:
    event = label_events.c
    query = sa.select(event.key).where(among(conn, event.key, keys), event.annotator == annotator, STANDING)
    return set(conn.execute(query).scalars())


def classes_in_use(conn: Connection, pool: PoolRecord) -> set[str]:
    standing = (vote for found in _votes_in_turn(conn, pool) for some in found.values() for vote in some)
    return {name for vote in standing for name in pool.task.classes_of(vote.label)}


def record(conn: Connection, pool: PoolRecord, entries: Sequence[Entry], source: str) -> list[bool]:
    """Add labels, corrections and retractions, and return for each whether it changed anything."""
    change = _plan(conn, entries, partial(_latest_stands, pool))
    withdrawn = _write(conn, pool, change, source, undone=())
    ranking.end_leases(conn, [entry for entry in entries if entry.key not in withdrawn])
    return change.recorded


def record_own(
    conn: Connection, pool: PoolRecord, entries: Sequence[Entry], source: str
) -> tuple[list[bool], list[bool]]:
    """Like `record`, but no entry ends what someone else gave, and a retraction holds its item again.

    Also returns for each whether it is only a vote: a decision or an earlier answer gives another label.
    """
    rule = partial(_own_label, pool) if pool.task.extend is None else partial(_own_regions, conn, pool)
    change = _plan(conn, entries, rule)
    undone = [e for e in compress(entries, change.recorded) if e.label is None and not e.final]
    withdrawn = _write(conn, pool, change, source, undone)
    ranking.end_leases(conn, [e for e in entries if e.label is not None and e.key not in withdrawn])
    overruled = [e.label is not None and _is_overruled(pool, e, change.standing[e.key]) for e in entries]
    return change.recorded, overruled


def _plan(conn: Connection, entries: Sequence[Entry], rule: _Rule) -> _Change:
    keys = {entry.key for entry in entries}
    change = _Change([], [], _by_item(conn.execute(_STANDING_VOTES, {"keys": keys})), [])
    for given in entries:
        before = change.standing[given.key]
        entry, ending = rule(given, before)
        change.recorded.append(not _repeats(entry, ending))
        if not change.recorded[-1]:
            continue
        change.added.append(entry)
        change.ended.extend(ending)
        change.standing[entry.key] = after = [vote for vote in before if vote not in ending]
        if entry.label is not None:
            after.append(Vote(entry.label, entry.annotator, 0, entry.final, entry.late))
    return change


def _write(
    conn: Connection, pool: PoolRecord, change: _Change, source: str, undone: Sequence[Entry]
) -> set[int]:
    """Returns the items that have lost their offers and leases."""
    if not change.added:
        return set()
    time = now(conn)
    _append(conn, pool, change.added, [vote.event_id for vote in change.ended], source, time)
    standing = {entry.key: change.standing[entry.key] for entry in change.added}
    withdrawn = _settle(conn, pool, standing, source, time, undone)
    ended = {name for vote in change.ended for name in pool.task.classes_of(vote.label)}
    class_history.drop_unused(conn, pool, ended)
    return withdrawn


def _latest_stands(pool: PoolRecord, entry: Entry, before: list[Vote]) -> tuple[Entry, list[Vote]]:
    """With one label an item, the latest stands, whoever gave the one before.

    With several, each annotator has one vote, and a retraction that names no annotator ends them all. A
    decision ends only the one before it.
    """
    ends_all = pool.settings.labels_per_item == 1 or (entry.label is None and entry.annotator is None)
    if entry.final:
        ending = [vote for vote in before if vote.final]
    else:
        ending = [v for v in before if ends_all or (v.annotator == entry.annotator and not v.final)]
    return _extended(pool, entry, ending), ending


def _own_label(pool: PoolRecord, entry: Entry, before: list[Vote]) -> tuple[Entry, list[Vote]]:
    """A label is late if the item's one place has been taken. Both then stand, until review settles them."""
    peers = [vote for vote in before if vote.final == entry.final]
    own = [vote for vote in peers if vote.annotator == entry.annotator]
    if entry.label is None or own == peers:
        return entry, own
    if entry.final:
        detail = f"Item {entry.id!r}: {peers[0].annotator or 'someone else'} has settled it meanwhile."
        raise Conflict("already_settled", detail, item=entry.id)
    first = next((vote for vote in peers if not vote.late), peers[0])
    return replace(entry, late=pool.settings.labels_per_item == 1 and first not in own), own


def _own_regions(
    conn: Connection, pool: PoolRecord, entry: Entry, before: list[Vote]
) -> tuple[Entry, list[Vote]]:
    """An image's one label holds everybody's regions, so a retraction writes the others' again."""
    others = region_owners.given_by_others(conn, entry.key, entry.annotator)
    regions = [region for _, region in others]
    if entry.label is not None:
        entry = _extended(pool, entry, before)
        if not {*map(json_text, regions)} <= {*map(json_text, entry.label)}:
            detail = f"Item {entry.id!r}: someone else has labelled this region."
            raise Conflict("already_labelled", detail, item=entry.id)
    elif before and regions == before[-1].label:
        return entry, []
    elif others:
        entry = replace(entry, label=regions, annotator=others[-1][0])
    return entry, before


def _repeats(entry: Entry, ending: list[Vote]) -> bool:
    """A label that is sent again must not undo the decision that overruled it, nor end a late vote."""
    if entry.label is None:
        return not ending
    peers = [vote for vote in ending if vote.final == entry.final]
    in_time = [vote for vote in peers if not vote.late] or peers
    return [(vote.label, vote.annotator) for vote in in_time] == [(entry.label, entry.annotator)]


def _is_overruled(pool: PoolRecord, entry: Entry, some: list[Vote]) -> bool:
    return any(vote.final or vote.late for vote in some) and _consensus(pool, some) != entry.label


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
    time: float,
) -> None:
    # Each event has its own version, so that the difference of two versions counts the changes between.
    first, last = pool.label_version + 1, pool.label_version + len(added)
    if ended:
        conn.execute(label_events.update().where(among(conn, label_events.c.id, ended)).values(until=last))
    shared = ("pool_id", "key_name", "source", "created_at")
    columns = (*shared, "since", "key", "label", "annotator", "final", "late")
    rows = (
        (pool.id, e.key_name, source, time, version, e.key, json_text(e.label), e.annotator, e.final, e.late)
        for version, e in enumerate(added, first)
    )
    bulk_insert(conn, label_events, columns, rows)
    pool_store.save(conn, pool, label_version=last)


def _settle(
    conn: Connection,
    pool: PoolRecord,
    standing: dict[int, list[Vote]],
    source: str,
    time: float,
    undone: Sequence[Entry],
) -> set[int]:
    """Bring the items' states and their places in the ranking in line with their votes.

    The items of `undone` go back to their annotators, unless they need no label.
    """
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
    back = [entry for entry in undone if not new[entry.key].done and entry.key not in absent]
    withdrawn = new.keys() - wanted.keys() - {entry.key for entry in back}
    ranking.withdraw(conn, withdrawn)
    ranking.ask_for_more(conn, pool, wanted)
    for annotator in sorted({entry.annotator for entry in back if entry.annotator is not None}):
        ranking.hold_again(
            conn, pool, annotator, {e.key: new[e.key] for e in back if e.annotator == annotator}
        )
    return withdrawn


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
    class_history.note_renaming(conn, pool, names)
    time = now(conn)
    for standing in _votes_in_turn(conn, pool):
        keys = [
            key
            for key, some in standing.items()
            if any(name in names for vote in some for name in pool.task.classes_of(vote.label))
        ]
        # All of an item's votes are written again, since their order breaks ties.
        renamed = {k: [replace(v, label=pool.task.rename(v.label, names)) for v in standing[k]] for k in keys}
        added = [
            Entry(key, "", v.label, v.annotator, v.final, v.late, key_name)
            for key in keys
            for v in renamed[key]
        ]
        ended = [vote.event_id for key in keys for vote in standing[key]]
        _append(conn, pool, added, ended, "class_change", time)
        old = states.load(conn, keys)
        states.save(conn, pool, old, {k: replace(old[k], label=_consensus(pool, renamed[k])) for k in keys})
