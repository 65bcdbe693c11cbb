"""How each item was last picked. That outlives the ranking, because its label may come after the next one.

An item that the holdout has drawn stays the holdout's for good.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_engine.catalog import STRATEGIES
from nextpick_server.core.sql import among, bulk_insert, json_text, one_of
from nextpick_server.core.tables import item_states, picks

_ORIGIN = ("arm", "job", "strategy", "round", "rank")
# Any other `strategy` is the name of a sample that a goal drew.
_PICKERS = {*STRATEGIES, "similar", "model", "finish", "find"}
HELD_OUT = picks.c.arm == "holdout"
_ORIGINS = sa.select(picks.c.key, picks.c.origin).where(one_of(picks.c.key))


def record(conn: Connection, picked: Mapping[int, dict[str, Any]]) -> dict[int, dict[str, Any]]:
    """Returns the picks that may be offered: a job that ran beside another may not know of its draws.

    Needs the pool's lock.
    """
    drawn = held_out(conn, picked)
    seen = set(conn.scalars(sa.select(item_states.c.key).where(among(item_states.c.key, picked))))
    allowed = {
        key: pick
        for key, pick in picked.items()
        if (key in drawn or key not in seen if pick["arm"] == "holdout" else key not in drawn)
    }
    _write(conn, allowed)
    return allowed


def hold_out(conn: Connection, copies: Mapping[int, dict[str, Any]]) -> None:
    """Copies of the holdout's items are its own, even if they have labels. Needs the pool's lock."""
    if copies:
        _write(conn, copies)


def _write(conn: Connection, picked: Mapping[int, dict[str, Any]]) -> None:
    conn.execute(picks.delete().where(among(picks.c.key, picked)))
    rows = ((key, p["arm"], json_text({name: p[name] for name in _ORIGIN})) for key, p in picked.items())
    bulk_insert(conn, picks, picks.c.keys(), rows)


def held_out(conn: Connection, keys: Iterable[int]) -> set[int]:
    return set(conn.scalars(sa.select(picks.c.key).where(among(picks.c.key, keys), HELD_OUT)))


def origins(conn: Connection, keys: Iterable[int]) -> dict[int, dict[str, Any]]:
    return dict(conn.execute(_ORIGINS, {"keys": keys}).all())


def is_random_sample(origin: Mapping[str, Any]) -> bool:
    """Whether the item was drawn to measure something."""
    return bool(origin["arm"] != "active" or origin["strategy"] not in _PICKERS)


def blind_among(conn: Connection, keys: Collection[int]) -> set[int]:
    """The items of random samples that still need a label. Whoever sees an answer leans towards it."""
    complete = sa.exists().where(item_states.c.key == picks.c.key, item_states.c.complete)
    waiting = sa.select(picks.c.key, picks.c.origin).where(among(picks.c.key, keys), ~complete)
    return {key for key, origin in conn.execute(waiting) if is_random_sample(origin)}
