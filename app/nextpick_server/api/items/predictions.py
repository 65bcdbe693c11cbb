"""The model's answers for a pool's items, as lists and exports show them."""

from typing import Any

from sqlalchemy import Connection

from nextpick.schemas.views import View
from nextpick_server.core.errors import Conflict
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.predictions import Predictions
from nextpick_server.work import views

KIND = views.Kind("predict", views.cannot_classify)


def unpack(conn: Connection, pool: PoolRecord, output: Any, *, required: bool = True) -> Predictions | None:
    if required and (refusal := KIND.obstacle(conn, pool)):
        raise refusal
    return output and Predictions(conn, output)


def require(view: "View[Predictions]") -> Predictions:
    if view.result is not None:
        return view.result
    if view.error is not None:
        raise Conflict("no_results", f"There are no predictions. {view.error}")
    raise Conflict("computing", "The predictions are still being computed.", retry_after=2)
