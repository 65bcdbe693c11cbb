"""The annotators' standing labels as SQL. Equal labels are stored as equal text."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import combinations, groupby
from statistics import fmean
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import among
from nextpick_server.core.tables import item_states, label_events
from nextpick_server.store.label_history import CURRENT
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks.task import Label

_EVENT = label_events.c

VOTES = sa.select(_EVENT.key, _EVENT.annotator, sa.cast(_EVENT.label, sa.Text).label("label")).where(
    CURRENT, ~_EVENT.final
)


def of_contested_items(pool: PoolRecord) -> sa.Select[*tuple[Any, ...]]:
    """The votes on items that have more than one."""
    several = sa.select(item_states.c.key).where(pool.owns(item_states.c.key), item_states.c.votes > 1)
    return VOTES.where(_EVENT.key.in_(several))


def is_settled(pool: PoolRecord, key: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    """Whether a reviewer or an expert has decided the item."""
    decision = label_events.alias("decision").c
    stands = decision.until.is_(None) & decision.label.is_not(None)
    settles = decision.final | decision.annotator.in_(pool.settings.experts)
    return sa.exists().where(decision.key == key, stands, settles)


class Comparison(NamedTuple):
    key: int
    annotators: tuple[str | None, str | None]
    agreement: float


def compared(
    conn: Connection, votes: sa.Select[*tuple[Any, ...]], agreement: Callable[[Label, Label], float]
) -> Iterator[Comparison]:
    """Each pair of votes on one item, for a task whose agreement SQL cannot work out."""
    rows = conn.execute(votes.order_by(_EVENT.key), execution_options={"yield_per": 100})
    for key, some in groupby(rows, lambda row: row.key):
        given = [(row.annotator, json.loads(row.label)) for row in some]
        for (first, one), (second, other) in combinations(given, 2):
            yield Comparison(key, (first, second), agreement(one, other))


def find_disputed(conn: Connection, pool: PoolRecord, chosen: sa.Select[*tuple[Any, ...]]) -> list[int]:
    """The unsettled items of some `VOTES` that disagree, those with the least agreement first."""
    if pool.task.agreement is not None:
        unsettled = chosen.where(~is_settled(pool, _EVENT.key))
        scores = defaultdict(list)
        for pair in compared(conn, unsettled, pool.task.agreement):
            scores[pair.key].append(pair.agreement)
        return sorted((key for key in scores if min(scores[key]) < 1), key=lambda key: fmean(scores[key]))
    votes = chosen.subquery()
    opinions = sa.func.count(votes.c.label.distinct())
    query = sa.select(votes.c.key).where(~is_settled(pool, votes.c.key)).group_by(votes.c.key)
    return list(conn.scalars(query.having(opinions > 1).order_by(sa.func.count() - opinions, votes.c.key)))


def disputed_among(conn: Connection, pool: PoolRecord, keys: Collection[int]) -> list[int]:
    return find_disputed(conn, pool, VOTES.where(among(_EVENT.key, keys))) if keys else []
