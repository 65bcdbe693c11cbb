"""Assigns a pool's offers to annotators, to many of them with the same few statements."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import bulk_insert, json_text, now, one_of
from nextpick_server.core.tables import label_events, leases, offers, skips
from nextpick_server.store import items as item_store
from nextpick_server.store import second_opinions
from nextpick_server.store.audiences import Audience, Audiences
from nextpick_server.store.label_history import CURRENT
from nextpick_server.store.pools import PoolRecord

Assigned = dict[int, float | None]
"""Items in the order to show them, each with the end of its lease if it has one."""

_ANNOTATOR = sa.bindparam("annotator", type_=sa.Text)
_LIVE = leases.c.expires_at > sa.bindparam("time")
_OF_OFFER = leases.c.key == offers.c.key
_HOLDERS = sa.select(sa.func.count()).where(_OF_OFFER, _LIVE).correlate(offers).scalar_subquery()
_ROOM = offers.c.wanted - _HOLDERS
OPEN_TO_ANNOTATOR = sa.and_(
    ~offers.c.skipped | ~sa.exists().where(skips.c.key == offers.c.key, skips.c.annotator == _ANNOTATOR),
    ~offers.c.voted
    | ~sa.exists().where(label_events.c.key == offers.c.key, label_events.c.annotator == _ANNOTATOR, CURRENT),
)
_POSITION = sa.select(offers.c.position).where(_OF_OFFER).scalar_subquery().label("position")
_HELD = sa.select(leases.c.annotator, leases.c.key, leases.c.expires_at, leases.c.sessions, _POSITION).where(
    one_of(leases.c.annotator, "annotators"),
    leases.c.key.between(sa.bindparam("first"), sa.bindparam("last")),
    _LIVE,
)
_FREE = (
    sa.select(
        offers.c.key, offers.c.position, _ROOM, offers.c.voted | offers.c.skipped, *offers.c[Audience._fields]
    )
    .where(offers.c.pool_id == sa.bindparam("pool_id"), _ROOM > 0)
    .order_by(offers.c.position, offers.c.key)
    .limit(sa.bindparam("limit"))
)
_FREE_FOR_ONE = _FREE.where(OPEN_TO_ANNOTATOR)
_RESTRICTED = sa.select(sa.func.count()).where(
    offers.c.pool_id == sa.bindparam("pool_id"),
    offers.c.again | offers.c.experts_only | offers.c.prefer.is_not(None),
)
_ANSWERED = sa.union_all(
    sa.select(skips.c.key, skips.c.annotator).where(one_of(skips.c.key)),
    sa.select(label_events.c.key, label_events.c.annotator).where(
        one_of(label_events.c.key, "same"), CURRENT
    ),
)
_DROP_LAPSED = leases.delete().where(one_of(leases.c.key), ~_LIVE)
_SET_SESSIONS = leases.update().where(
    leases.c.key == sa.bindparam("item"), leases.c.annotator == sa.bindparam("holder")
)
_MOST_SESSIONS = 20


def set_sessions(conn: Connection, by_lease: Mapping[tuple[int, str], list[str]]) -> None:
    """A lease is known by its item and its annotator."""
    if rows := [{"item": key, "holder": who, "sessions": own} for (key, who), own in by_lease.items()]:
        conn.execute(_SET_SESSIONS, rows)


@dataclass(frozen=True)
class Poll:
    annotator: str | None
    """Without one, the poll only looks and leases nothing."""
    limit: int
    session: str | None = None


class Allocation:
    """Who would get what. `lease` makes it so, and needs the pool's lock from the start."""

    def __init__(self, conn: Connection, pool: PoolRecord, polls: Sequence[Poll]) -> None:
        self._conn, self._pool, self._time = conn, pool, now(conn)
        self._expiry = self._time + pool.settings.lease_seconds
        self._positions: dict[int, int] = {}
        self._audiences = Audiences(conn, pool)
        self._sessions: dict[tuple[int, str], list[str]] = {}
        self._joined: set[tuple[int, str]] = set()
        """Leases, old or new, whose item is shown in a further session."""
        self._held = self._holdings({poll.annotator for poll in polls if poll.annotator is not None})
        self._taken: dict[int, int] = defaultdict(int)
        self.new: list[tuple[int, str]] = []
        short = [poll for poll in polls if len(self._held[poll.annotator]) < poll.limit]
        self._most = sum(poll.limit for poll in short)
        self._front = self._free(_FREE, None, self._most) if short else {}
        self._is_all = len(self._front) < self._most
        self._answered = self._answers([key for key, (_, seen) in self._front.items() if seen])
        self.assigned = [self._assign(poll) for poll in polls]
        repeats = {
            key
            for poll, own in zip(polls, self.assigned, strict=True)
            for key in own
            if self._audiences.may_repeat(key, poll.annotator)
        }
        self._shown = second_opinions.not_yet_shown(conn, repeats)
        """Labelled items that are shown for the first time to someone who may have answered them."""

    @property
    def needs_lock(self) -> bool:
        return bool(self.new or self._joined or self._shown)

    def lease(self) -> None:
        second_opinions.note_shown(self._conn, self._shown)
        if self.new:
            # Once an item has gone to someone else, its lapsed lease must not be renewable.
            self._conn.execute(_DROP_LAPSED, {"keys": self._taken.keys(), "time": self._time})
            rows = ((*lease, self._expiry, json_text(self._sessions.get(lease))) for lease in self.new)
            bulk_insert(self._conn, leases, ("key", "annotator", "expires_at", "sessions"), rows)
        set_sessions(
            self._conn, {lease: self._sessions[lease] for lease in self._joined.difference(self.new)}
        )

    def _holdings(self, annotators: Collection[str]) -> dict[str | None, Assigned]:
        held: dict[str | None, Assigned] = defaultdict(dict)
        first, last = self._pool.first_key, self._pool.first_key + self._pool.row_count
        values = {"annotators": annotators, "first": first, "last": last, "time": self._time}
        found = self._conn.execute(_HELD, values) if annotators else ()
        for annotator, key, expiry, sessions, position in found:
            if position is not None:
                held[annotator][key], self._positions[key] = expiry, position
                self._sessions[key, annotator] = sessions or []
        return held

    def _free(self, query: sa.Executable, annotator: str | None, limit: int) -> dict[int, tuple[int, bool]]:
        """By key: how many more may lease the offer, and whether anyone has answered or skipped it."""
        values = {"pool_id": self._pool.id, "time": self._time, "annotator": annotator, "limit": limit}
        rows = self._conn.execute(query, values).all()
        self._positions |= {row.key: row.position for row in rows}
        self._audiences.add({row.key: Audience(*row[4:]) for row in rows if any(row[4:])})
        return {row.key: (row[2], row[3]) for row in rows}

    @cached_property
    def _restricted(self) -> int:
        """How many offers may turn out to be for others."""
        if self._pool.settings.goal is None and not self._pool.settings.experts:
            return 0
        return self._conn.execute(_RESTRICTED, {"pool_id": self._pool.id}).scalar_one()

    def _answers(self, keys: list[int]) -> set[tuple[int, str | None]]:
        found = self._conn.execute(_ANSWERED, {"keys": keys, "same": keys}) if keys else ()
        return {(key, annotator) for key, annotator in found if annotator is not None}

    def _assign(self, poll: Poll) -> Assigned:
        held = self._held[poll.annotator]
        wanted = max(0, poll.limit - len(held))
        free = self._choose(poll, self._front, wanted)
        if len(free) < wanted and not self._is_all:
            # The front of the ranking is taken up by items that are not for this annotator.
            own = self._free(_FREE_FOR_ONE, poll.annotator, poll.limit + len(self._taken) + self._restricted)
            free = self._choose(poll, own, wanted)
        keys = [*sorted(held, key=lambda key: (self._positions[key], key)), *free][: poll.limit]
        if poll.limit > item_store.ALWAYS_FITTING:
            keys = keys[: item_store.fitting(self._conn, self._pool.version, keys)]
        if poll.annotator is not None:
            for key in keys[len(held) :]:
                held[key] = self._expiry
                self._taken[key] += 1
                self.new.append((key, poll.annotator))
            if poll.session is not None:
                self._show(keys, poll.annotator, poll.session)
        return {key: held.get(key) for key in keys}

    def _show(self, keys: list[int], annotator: str, session: str) -> None:
        for key in keys:
            if session not in (sessions := self._sessions.get((key, annotator), [])):
                self._sessions[key, annotator] = [*sessions, session][-_MOST_SESSIONS:]
                self._joined.add((key, annotator))

    def _choose(self, poll: Poll, offered: dict[int, tuple[int, bool]], count: int) -> list[int]:
        held, taken = self._held[poll.annotator], self._taken
        open_to_them = (
            key
            for key, (room, _) in offered.items()
            if room > taken.get(key, 0) and key not in held and self._is_open(key, poll.annotator)
        )
        return list(islice(open_to_them, count))

    def _is_open(self, key: int, annotator: str | None) -> bool:
        if key in self._audiences:
            return self._audiences.admits(key, annotator)
        return (key, annotator) not in self._answered
