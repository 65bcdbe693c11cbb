"""Writes the history of labels. An event is never changed, only ended by a later one.

Every function needs the pool's lock.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import among, bulk_insert, json_text, now, slices
from nextpick_server.core.tables import item_states, label_events, offers
from nextpick_server.store import class_history, label_rules, picks, ranking
from nextpick_server.store import item_states as states
from nextpick_server.store import pools as pool_store
from nextpick_server.store.consensus import Consensus, Vote
from nextpick_server.store.item_states import UNTOUCHED, State
from nextpick_server.store.label_history import CURRENT, current_votes, votes_in_turn
from nextpick_server.store.label_rules import Entry
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks.task import Label

_FLAGS = attrgetter("final", "late", "further", "snapshot")


class Outcome(NamedTuple):
    recorded: bool
    """False if it repeated what stood already."""
    overruled: bool


def record(conn: Connection, pool: PoolRecord, entries: Sequence[Entry], source: str) -> list[Outcome]:
    """Add labels, corrections and retractions."""
    current = current_votes(conn, {entry.key for entry in entries})
    consensus = Consensus(conn, pool)
    added: list[Entry] = []
    reopened: list[Entry] = []
    ended: list[Vote] = []
    recorded = []
    for given in entries:
        before = current[given.key]
        entry, ending = label_rules.resolve(conn, pool, given, before)
        if source == "snapshot" and entry.label is not None:
            entry = replace(entry, snapshot=pool.version)
        recorded.append(not label_rules.repeats(entry, ending))
        if recorded[-1]:
            added.append(entry)
            ended += ending
            current[entry.key] = after = [vote for vote in before if vote not in ending]
            if entry.label is not None:
                after.append(entry.as_vote())
            elif after and _is_undo(entry) and ending[-1].further:
                reopened.append(entry)
    withdrawn: set[int] = set()
    if added:
        time = _append(conn, pool, added, ended, source)
        undone = [e for e in compress(entries, recorded) if _is_undo(e) and not e.final]
        withdrawn = _settle(conn, pool, consensus, {e.key: current[e.key] for e in added}, time, undone)
        ranking.ask_again(conn, pool, reopened)
        class_history.drop_unused(conn, pool, set(pool.task.classes_in(vote.label for vote in ended)))
    ranking.end_leases(conn, [e for e in entries if e.key not in withdrawn and not _is_undo(e)])
    return [
        Outcome(changed, label_rules.is_overruled(consensus, entry, current[entry.key]))
        for entry, changed in zip(entries, recorded, strict=True)
    ]


def _is_undo(entry: Entry) -> bool:
    return entry.own_only and entry.label is None


def _append(
    conn: Connection, pool: PoolRecord, added: Sequence[Entry], ended: Sequence[Vote], source: str
) -> float:
    """Returns the time of the new events."""
    # Each event has its own version, so that the difference of two versions counts the changes between.
    first, last, time = pool.label_version + 1, pool.label_version + len(added), now(conn)
    if ended:
        conn.execute(
            label_events.update()
            .where(among(label_events.c.id, [v.event_id for v in ended]))
            .values(until=last)
        )
    shared = ("pool_id", "key_name", "source", "created_at")
    columns = (*shared, "since", "key", "label", "annotator", "final", "late", "further", "snapshot")
    rows = (
        (pool.id, e.key_name, source, time, version, e.key, json_text(e.label), e.annotator, *_FLAGS(e))
        for version, e in enumerate(added, first)
    )
    bulk_insert(conn, label_events, columns, rows)
    pool_store.save(conn, pool, label_version=last)
    return time


def _settle(
    conn: Connection,
    pool: PoolRecord,
    consensus: Consensus,
    current: Mapping[int, list[Vote]],
    time: float,
    undone: Sequence[Entry],
) -> set[int]:
    """Bring the items' states and their places in the ranking in line with their votes.

    The items of `undone` go back to their annotators, unless they need no label. Returns the items that
    have lost their offers and leases.
    """
    quota = pool.settings.labels_per_item
    old, origins = states.load(conn, current), picks.origins(conn, current)
    new: dict[int, State] = {}
    for key, some in current.items():
        before = old.get(key, UNTOUCHED)
        label = consensus.label(some) if some else None
        # An imported label asks for no further ones, and only a finished item gets a second opinion.
        enough = len(some) >= quota or any(vote.further or vote.snapshot is not None for vote in some[-1:])
        complete = bool(enough or consensus.settling(some)) and pool.task.is_whole(label)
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
        ranking.hold_again(conn, pool, annotator, [e.key for e in back if e.annotator == annotator])
    return withdrawn


def follow_quota(conn: Connection, pool: PoolRecord) -> None:
    """After `labels_per_item` has changed. An item that has had all its labels asks for no more."""
    state, quota = item_states.c, pool.settings.labels_per_item
    enough = sa.select(state.key).where(pool.owns(state.key), ~state.complete, state.votes >= quota)
    for keys in slices(conn.scalars(enough).all()):
        states.change(conn, pool, {key: {"complete": True} for key in keys})
        ranking.withdraw(conn, keys)
    conn.execute(offers.update().where(offers.c.pool_id == pool.id, ~offers.c.again).values(wanted=quota))
    ranking.follow_membership(conn, pool)


def follow_experts(conn: Connection, pool: PoolRecord, names: Collection[str]) -> None:
    """After these annotators have become experts, or have ceased to be."""
    event, consensus = label_events.c, Consensus(conn, pool)
    theirs = sa.select(event.key).where(event.pool_id == pool.id, among(event.annotator, names), CURRENT)
    for keys in slices(sorted(set(conn.scalars(theirs)))):
        current = current_votes(conn, keys)
        settled = {key for key in keys if consensus.settling(current[key]) and pool.task.extend is None}
        changes = {key: {"label": consensus.label(current[key])} for key in keys}
        states.change(conn, pool, changes | {key: changes[key] | {"complete": True} for key in settled})
        ranking.withdraw(conn, settled)
    pool_store.save(conn, pool, consensus_epoch=pool.consensus_epoch + 1)


def relabel(conn: Connection, pool: PoolRecord, labels: Mapping[int, Label]) -> None:
    """Give items the label of another of their votes."""
    if labels:
        states.change(conn, pool, {key: {"label": label} for key, label in labels.items()})
        pool_store.save(conn, pool, consensus_epoch=pool.consensus_epoch + 1)


def replace_votes(
    conn: Connection, pool: PoolRecord, entries: Sequence[Entry], ending: Sequence[Vote], source: str
) -> None:
    """Write exactly these events, with no rule applied."""
    time = _append(conn, pool, entries, ending, source)
    found = current_votes(conn, keys := {entry.key for entry in entries})
    _settle(conn, pool, Consensus(conn, pool), {key: found[key] for key in keys}, time, [])


def rename_classes(
    conn: Connection, pool: PoolRecord, names: Mapping[str, str], key_name: str | None
) -> None:
    """Follow a renaming with new events, so that the history keeps what each annotator chose."""
    if not names:
        return
    class_history.note_renaming(conn, pool, names)
    consensus = Consensus(conn, pool)
    for current in votes_in_turn(conn, pool):
        named = {key: pool.task.classes_in(vote.label for vote in some) for key, some in current.items()}
        keys = [key for key in current if not names.keys().isdisjoint(named[key])]
        # All of an item's votes are written again, since their order breaks ties.
        added = [
            label_rules.written_again(key, replace(vote, label=pool.task.rename(vote.label, names)), key_name)
            for key in keys
            for vote in current[key]
        ]
        _append(conn, pool, added, [vote for key in keys for vote in current[key]], "class_change")
        old = states.load(conn, keys)
        new = {key: replace(state, label=pool.task.rename(state.label, names)) for key, state in old.items()}
        # Votes for classes that are merged now count together.
        merged = [key for key in keys if _merges_votes(pool, current[key], names)]
        for key, some in current_votes(conn, merged).items():
            new[key] = replace(old[key], label=consensus.label(some))
        states.save(conn, pool, old, new)


def _merges_votes(pool: PoolRecord, some: Sequence[Vote], names: Mapping[str, str]) -> bool:
    """Whether the renaming leaves fewer distinct labels or classes among an item's votes."""

    def distinct(labels: list[Label]) -> int:
        return len({*map(json_text, labels)}) + len({*pool.task.classes_in(labels)})

    labels = [vote.label for vote in some]
    return len(some) > 1 and distinct([pool.task.rename(one, names) for one in labels]) < distinct(labels)
