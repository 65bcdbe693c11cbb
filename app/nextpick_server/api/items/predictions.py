"""The model's answers for a pool's items, as lists and exports show them."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.views import View
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import among
from nextpick_server.core.tables import item_states, picks
from nextpick_server.store.picks import is_random_sample
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.predictions import Predictions
from nextpick_server.work import views

KIND = views.Kind("predict", views.cannot_classify)


def unpack(conn: Connection, pool: PoolRecord, output: Any) -> Predictions | None:
    if refusal := KIND.obstacle(conn, pool):
        raise refusal
    return unpack_if_any(conn, pool, output)


def unpack_if_any(conn: Connection, pool: PoolRecord, output: Any) -> Predictions | None:
    return output and Predictions(conn, output)


def require(view: "View[Predictions]") -> Predictions:
    if view.result is not None:
        return view.result
    if view.error is not None:
        raise Conflict("no_results", f"There are no predictions. {view.error}")
    raise Conflict("computing", "The predictions are still being computed.", retry_after=2)


def blind_among(conn: Connection, keys: Collection[int]) -> set[int]:
    """The items of random samples that still need a label. Whoever sees an answer leans towards it."""
    complete = sa.exists().where(item_states.c.key == picks.c.key, item_states.c.complete)
    waiting = sa.select(picks.c.key, picks.c.origin).where(among(picks.c.key, keys), ~complete)
    return {key for key, origin in conn.execute(waiting) if is_random_sample(origin)}
