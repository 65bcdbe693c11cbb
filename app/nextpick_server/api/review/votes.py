"""The annotators' standing labels as SQL. Equal labels are stored as equal text."""

from typing import Any

import sqlalchemy as sa

from nextpick_server.core.tables import item_states, label_events
from nextpick_server.store.label_history import STANDING
from nextpick_server.store.pools import PoolRecord

_EVENT = label_events.c

VOTES = sa.select(_EVENT.key, _EVENT.annotator, sa.cast(_EVENT.label, sa.Text).label("label")).where(
    STANDING, ~_EVENT.final
)


def of_contested_items(pool: PoolRecord) -> sa.Select[*tuple[Any, ...]]:
    """Those on items that have more than one."""
    several = sa.select(item_states.c.key).where(pool.owns(item_states.c.key), item_states.c.votes > 1)
    return VOTES.where(_EVENT.key.in_(several))


def is_settled(key: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    return sa.exists().where(_EVENT.key == key, STANDING, _EVENT.final)
