"""Who gave each region of an image. Its one label holds everybody's regions, so only the history knows."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.tables import label_events

Region = dict[str, Any]


def _place(region: Region) -> tuple[float, ...]:
    return tuple(region[side] for side in ("x", "y", "width", "height"))


def given_by_others(conn: Connection, key: int, annotator: str | None) -> list[tuple[str | None, Region]]:
    """The item's standing regions that someone else gave or last corrected, each with that person."""
    event = label_events.c
    history = sa.select(event.label, event.annotator, event.source).where(event.key == key)
    owned: dict[tuple[float, ...], tuple[str | None, Region]] = {}
    for regions, sender, source in conn.execute(history.order_by(event.id)):
        before, owned = owned, {}
        for region in regions or ():
            owner, earlier = before.get(_place(region), (sender, region))
            is_as_it_was = earlier == region or source == "class_change"
            owned[_place(region)] = owner if is_as_it_was else sender, region
    return [(owner, region) for owner, region in owned.values() if owner != annotator]
