"""What a label does to the votes that its item has."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from nextpick_server.core.errors import Conflict, invalid_item
from nextpick_server.core.sql import json_text
from nextpick_server.store import region_owners
from nextpick_server.store.consensus import Consensus, Vote
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks.task import Label


@dataclass(frozen=True, slots=True)
class Entry:
    key: int
    id: str
    label: Label
    annotator: str | None = None
    final: bool = False
    key_name: str | None = None
    """Of the API key that sent it."""
    own_only: bool = False
    """It ends nothing that someone else gave, and as a retraction it holds the item for its annotator."""
    late: bool = False
    """It came when another vote had taken the item's one place."""
    further: bool = False
    """It answers the queue's request for a second opinion, and so ends no vote."""
    snapshot: int | None = None
    """The version of the pool that imported it."""

    def as_vote(self) -> Vote:
        return Vote(self.label, self.annotator, 0, self.final, self.late, self.further, self.snapshot)


def written_again(key: int, vote: Vote, key_name: str | None) -> Entry:
    flags = vote.late, vote.further, vote.snapshot
    return Entry(key, "", vote.label, vote.annotator, vote.final, key_name, False, *flags)


def resolve(conn: Connection, pool: PoolRecord, entry: Entry, before: list[Vote]) -> tuple[Entry, list[Vote]]:
    """The entry as it is recorded, and the votes that it ends."""
    if entry.further:
        return entry, []
    if not entry.own_only:
        return _latest_stands(pool, entry, before)
    if pool.task.extend is None:
        return _own_label(pool, entry, before)
    return _own_regions(conn, pool, entry, before)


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
    if any(vote.further for vote in own):
        # Undoing a second answer leaves the first, while a correction is its annotator's last word.
        return entry, own[-1:] if entry.label is None else own
    if entry.label is None or own == peers:
        return entry, own
    if entry.final:
        detail = f"Item {entry.id!r}: {peers[0].annotator or 'someone else'} has settled it meanwhile."
        raise Conflict("already_settled", detail, item=entry.id, facts={"annotator": peers[0].annotator})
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


def repeats(entry: Entry, ending: list[Vote]) -> bool:
    """A label that is sent again must not undo the decision that overruled it, nor end a late vote."""
    if entry.label is None:
        return not ending
    peers = [vote for vote in ending if vote.final == entry.final]
    in_time = peers[-1:] if peers and peers[-1].further else [v for v in peers if not v.late] or peers
    return [(vote.label, vote.annotator) for vote in in_time] == [(entry.label, entry.annotator)]


def is_overruled(consensus: Consensus, entry: Entry, some: list[Vote]) -> bool:
    """Whether it is only a vote, because a decision or an earlier answer gives the item another label."""
    if entry.label is None or entry.further:
        return False
    return (
        bool(consensus.settling(some) or any(v.late for v in some)) and consensus.label(some) != entry.label
    )


def _extended(pool: PoolRecord, entry: Entry, ending: list[Vote]) -> Entry:
    if pool.task.extend is None or entry.label is None:
        return entry
    try:
        return replace(entry, label=pool.task.extend(ending[-1].label if ending else None, entry.label))
    except ValueError as error:
        raise invalid_item("invalid_label", entry.id, "label", f"{error}.") from None
