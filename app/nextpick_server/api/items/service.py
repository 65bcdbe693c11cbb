"""Lists a pool's items."""

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.fields import Page, split_page
from nextpick.schemas.items import Item, ItemsQuery
from nextpick_server.core.sql import among
from nextpick_server.core.tables import item_states, items
from nextpick_server.store import items as item_store
from nextpick_server.store.pools import PoolRecord


def list_items(conn: Connection, pool: PoolRecord, query: ItemsQuery) -> Page[Item]:
    select = (
        sa.select(items.c.key, items.c.id, item_states.c.label, item_states.c.retired)
        .outerjoin(item_states, item_states.c.key == items.c.key)
        .where(items.c.key >= pool.first_key + int(query.cursor or 0))
        .where(items.c.key < pool.first_key + pool.row_count)
    )
    if query.id:
        select = select.where(
            among(conn, items.c.key, item_store.find_keys(conn, pool.id, query.id).values())
        )
    found = conn.execute(select.order_by(items.c.key).limit(query.limit + 1)).all()
    fields = ("data", "metadata") if query.with_data else ("metadata",)
    room = item_store.fitting(conn, pool.version, [row.key for row in found[: query.limit]], fields)
    rows, cursor = split_page(found, room, lambda row: row.key - pool.first_key + 1)
    keys = [row.key for row in rows]
    data = item_store.facts(conn, "data", pool.version, keys if query.with_data else ())
    metadata = item_store.facts(conn, "metadata", pool.version, keys)
    absent = item_store.absent_keys(conn, pool.version, keys)
    page = [
        Item(
            id=row.id,
            in_pool=row.key not in absent,
            data=data.get(row.key),
            metadata=metadata.get(row.key),
            label=row.label,
            retired=bool(row.retired),
        )
        for row in rows
    ]
    return Page(data=page, next_cursor=cursor)
