"""How fast each annotator works, how often they agree with the others, and how often they err."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.reports import Estimate, Example
from nextpick.schemas.review import Annotator, Annotators, Confusion
from nextpick_server.api.review.votes import VOTES, compared, of_contested_items
from nextpick_server.core.sql import now
from nextpick_server.core.tables import label_events, leases, skips
from nextpick_server.store import class_history, reliabilities
from nextpick_server.store import items as item_store
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.ranking import LIVE
from nextpick_server.store.reliabilities import Reliability

BREAK_SECONDS = 300
LATEST_EVENTS = 10_000
EXAMPLE_CHARACTERS = 200

_LATER = label_events.alias("later").c
# A label that someone else has corrected was still work done.
_NOT_TAKEN_BACK = label_events.c.until.is_(None) | ~sa.exists().where(
    _LATER.key == label_events.c.key,
    _LATER.id > label_events.c.id,
    _LATER.source == "labels",
    (_LATER.annotator == label_events.c.annotator) | (_LATER.annotator.is_(None) & _LATER.label.is_(None)),
)


@dataclass
class Pairs:
    """Of one annotator's label and another's on the same item."""

    count: int = 0
    equal: float = 0
    own: Counter[str] = field(default_factory=Counter)
    others: Counter[str] = field(default_factory=Counter)

    @property
    def agreement(self) -> float | None:
        return self.equal / self.count if self.count else None

    @property
    def kappa(self) -> float | None:
        """None where chance alone would give full agreement."""
        by_chance = sum(count * self.others[name] for name, count in self.own.items())
        if not self.own or by_chance == self.count**2:
            return None
        return (self.equal * self.count - by_chance) / (self.count**2 - by_chance)


def describe(conn: Connection, pool: PoolRecord) -> Annotators:
    event, time = label_events.c, now(conn)
    given = sa.and_(
        event.pool_id == pool.id,
        event.source == "labels",
        event.label.is_not(None),
        event.annotator.is_not(None),
    )
    counts = (
        sa.func.count().filter(_NOT_TAKEN_BACK, event.created_at > since)
        for since in (0, time - 3600, time - 86_400)
    )
    totals = sa.select(event.annotator, *counts, sa.func.max(event.created_at))
    work = {name: rest for name, *rest in conn.execute(totals.where(given).group_by(event.annotator))}
    latest = sa.select(event.annotator, event.created_at).where(
        given, event.since > pool.label_version - LATEST_EVENTS
    )
    times: dict[str, Counter[float]] = defaultdict(Counter)
    for name, created_at in conn.execute(latest):
        times[name][created_at] += 1
    skipped, leased = _count_by_annotator(conn, pool, skips), _count_by_annotator(conn, pool, leases, LIVE)
    pairs, everyone = _pairs(conn, pool)
    known, data = reliabilities.of_pool(conn, pool), []
    for name in sorted({*work, *skipped, *leased, *pool.settings.experts}):
        labels, last_hour, last_day, last_label_at = work.get(name, (0, 0, 0, None))
        data.append(
            Annotator(
                name=name,
                labels=labels,
                labels_last_hour=last_hour,
                labels_last_day=last_day,
                median_seconds=_pace(times[name]),
                last_label_at=last_label_at,
                skipped=skipped.get(name, 0),
                leased=leased.get(name, 0),
                compared=pairs[name].count,
                agreement=pairs[name].agreement,
                kappa=pairs[name].kappa,
                expert=name in pool.settings.experts,
                error_rate=_estimate(known.get(name)),
                far_worse=name in known and known[name].far_worse,
                confusions=_confusions(conn, pool, known[name]) if name in known else [],
            )
        )
    return Annotators(
        data=data,
        agreement=everyone.agreement,
        kappa=everyone.kappa,
        unnamed_error_rate=_estimate(known.get("")),
    )


def _estimate(found: Reliability | None) -> Estimate | None:
    return None if found is None else Estimate(value=found.value, low=found.low, high=found.high)


def _confusions(conn: Connection, pool: PoolRecord, found: Reliability) -> list[Confusion]:
    """In the classes' present names, and without the examples that have been erased."""
    names, confusions = class_history.renamed_since(conn, pool, found.class_epoch), []
    for one in found.confusions:
        ids = item_store.find_ids(conn, keys := [pool.first_key + row for row in one["rows"]])
        keys = keys[: item_store.fitting(conn, pool.version, keys, ("data",))]
        data = item_store.facts(conn, "data", pool.version, keys)
        examples = [Example(id=ids[key], text=_excerpt(data.get(key, {}))) for key in keys if key in ids]
        said, meant = (pool.task.rename(one[side], names) for side in ("said", "meant"))
        if examples and said != meant:
            confusions.append(Confusion(said=said, meant=meant, count=one["count"], examples=examples))
    return confusions


def _excerpt(data: dict[str, Any]) -> str | None:
    return text[:EXAMPLE_CHARACTERS] if isinstance(text := data.get("text"), str) else None


def _count_by_annotator(
    conn: Connection, pool: PoolRecord, table: sa.Table, *where: sa.ColumnElement[bool]
) -> dict[str, int]:
    query = sa.select(table.c.annotator, sa.func.count()).where(pool.owns(table.c.key), *where)
    return dict(conn.execute(query.group_by(table.c.annotator)).all())


def _pace(labels_at: Counter[float]) -> float | None:
    """Labels that came in one request share the time since the request before."""
    gaps = [(b - a) / labels_at[b] for a, b in pairwise(sorted(labels_at))]
    return median(working) if (working := [gap for gap in gaps if gap < BREAK_SECONDS]) else None


def _pairs(conn: Connection, pool: PoolRecord) -> tuple[defaultdict[str, Pairs], Pairs]:
    by_name, everyone = defaultdict[str, Pairs](Pairs), Pairs()
    if pool.task.agreement is not None:
        named = of_contested_items(pool).where(label_events.c.annotator.is_not(None))
        for pair in compared(conn, named, pool.task.agreement):
            for pairs in (everyone, *(by_name[name] for name in pair.annotators if name)):
                pairs.count += 1
                pairs.equal += pair.agreement
        return by_name, everyone
    own, other = of_contested_items(pool).subquery(), VOTES.subquery()
    equal = own.c.label == other.c.label
    # Only classes have a chance agreement, and other labels would make a group for each item.
    groups = [own.c.annotator, *([own.c.label, other.c.label] if pool.task.label == "class" else [])]
    query = (
        sa.select(sa.func.count(), sa.func.count().filter(equal), *groups)
        .select_from(own.join(other, (other.c.key == own.c.key) & (other.c.annotator != own.c.annotator)))
        .group_by(*groups)
    )
    for count, same, name, *labels in conn.execute(query):
        for pairs in (by_name[name], everyone):
            pairs.count += count
            pairs.equal += same
            if labels:
                pairs.own[labels[0]] += count
                pairs.others[labels[1]] += count
    return by_name, everyone
