"""Shows the worker's points, each with its item's label and place in the ranking as they are now."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.maps import Map, MapPoint
from nextpick_server.core.sql import among
from nextpick_server.core.tables import offers
from nextpick_server.store import item_states
from nextpick_server.store.picks import blind_among
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import views

KIND = views.Kind("map", views.lacks_embeddings, shows_ranking=True)


def present(conn: Connection, pool: PoolRecord, output: Any) -> Map | None:
    if output is None:
        return None
    placed = {pool.first_key + int(row): point for row, point in output["points"].items()}
    known, blind = item_states.load(conn, placed), blind_among(conn, placed.keys())
    on_offer = sa.select(offers.c.key, offers.c.pick).where(among(offers.c.key, placed))
    offered = dict(conn.execute(on_offer).all())
    points = []
    for key, point in placed.items():
        state, pick = known.get(key, item_states.UNTOUCHED), offered.get(key, {})
        points.append(
            MapPoint(
                **point | ({"prediction": None} if state.votes or key in blind else {}),
                state="labelled" if state.votes else "picked" if pick else "unlabelled",
                label=state.label,
                rank=pick.get("rank"),
                reason=pick.get("explanation", {}).get("reason"),
            )
        )
    return Map(items=output["items"], points=points)
