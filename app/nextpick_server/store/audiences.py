"""Who may take an offer that is not for everybody: a second opinion, a hard item, or one for experts."""

import time
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import Now, among
from nextpick_server.core.tables import label_events, leases, skips
from nextpick_server.store import label_history
from nextpick_server.store.pools import PoolRecord

AWAY_SECONDS = 15.0
"""Someone who holds no item, and has neither polled nor labelled for so long, is not waited for."""
_LATEST_EVENTS = 200


class Audience(NamedTuple):
    again: bool
    experts_only: bool
    prefer: list[str] | None


@lru_cache(4096)
def _last_polls(pool_id: int, created_at: float) -> dict[str, float]:
    """When each annotator last polled this process. An empty poll writes nothing to the database."""
    return {}


def note_poll(pool: PoolRecord, annotator: str | None) -> None:
    if annotator is not None and pool.settings.goal is not None:
        polls, now = _last_polls(pool.id, pool.created_at), time.monotonic()
        if annotator not in polls:
            for name in [name for name, then in polls.copy().items() if now - then > AWAY_SECONDS]:
                polls.pop(name, None)
        polls[annotator] = now


class Audiences:
    """For one `Allocation` of offers. It reads nothing until it is given an offer."""

    def __init__(self, conn: Connection, pool: PoolRecord) -> None:
        self._conn, self._pool, self._experts = conn, pool, set(pool.settings.experts)
        self._by_key: dict[int, Audience] = {}
        self._voted: set[tuple[int, str | None]] = set()
        self._skipped: set[tuple[int, str]] = set()

    def __contains__(self, key: int) -> bool:
        return key in self._by_key

    def add(self, offered: Mapping[int, Audience]) -> None:
        new = {
            key: audience
            for key, audience in offered.items()
            if key not in self and (audience.again or audience.prefer or self._experts)
        }
        if not new:
            return
        self._by_key |= new
        self._voted |= label_history.voters(self._conn, new)
        skipped = sa.select(skips.c.key, skips.c.annotator).where(among(skips.c.key, new))
        self._skipped |= {(key, annotator) for key, annotator in self._conn.execute(skipped)}

    def admits(self, key: int, annotator: str | None) -> bool:
        """An offer waits for someone who suits it better, but only while they are at work."""
        if annotator is None:
            return True
        if not (own := self._suitability(key, annotator)):
            return False
        return own == 3 or all(self._suitability(key, other) <= own for other in self._at_work)

    def may_repeat(self, key: int, annotator: str | None) -> bool:
        """Whether an answer could be taken for a correction of an earlier one."""
        is_asked_again = key in self and self._by_key[key].again
        return is_asked_again and (annotator is None or (key, annotator) in self._voted)

    def _suitability(self, key: int, annotator: str) -> int:
        """0 may not have it, 1 has answered it before, 2 is not among those preferred, and 3 suits fully."""
        audience = self._by_key[key]
        barred = audience.experts_only and self._experts and annotator not in self._experts
        if barred or (key, annotator) in self._skipped:
            return 0
        if (key, annotator) in self._voted:
            return int(audience.again)
        return 3 if not audience.prefer or annotator in audience.prefer else 2

    @cached_property
    def _at_work(self) -> set[str]:
        pool, event = self._pool, label_events.c
        holding = sa.select(leases.c.annotator).where(pool.owns(leases.c.key), leases.c.expires_at > Now())
        labelling = sa.select(event.annotator).where(
            event.pool_id == pool.id,
            event.since > pool.label_version - _LATEST_EVENTS,
            event.created_at > Now() - AWAY_SECONDS,
            event.source == "labels",
            event.annotator.is_not(None),
        )
        polls, since = _last_polls(pool.id, pool.created_at).copy(), time.monotonic() - AWAY_SECONDS
        polling = (name for name, then in polls.items() if then > since)
        return {*self._conn.scalars(sa.union(holding, labelling)), *polling}
