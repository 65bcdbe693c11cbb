from typing import Annotated

from fastapi import Query

from nextpick_server import receipts
from nextpick_server.fields import Page, PoolName
from nextpick_server.items import erasure, service
from nextpick_server.items.schemas import Erasure, ErasureIn, Item, ItemsQuery
from nextpick_server.pools import store
from nextpick_server.snapshots.writer import exclusive_writer
from nextpick_server.web.call import AsAdmin, AsReader
from nextpick_server.web.route import guarded_router

router = guarded_router("items")


@router.get("/pools/{pool}/items")
def list_items(pool: PoolName, query: Annotated[ItemsQuery, Query()], call: AsReader) -> Page[Item]:
    """Items in the order in which they first came."""
    with call.db.read() as conn:
        return service.list_items(conn, store.get(conn, pool), query)


@router.post("/pools/{pool}/erasures")
def erase_items(pool: PoolName, body: ErasureIn, call: AsAdmin) -> Erasure:
    """Remove items with their data, vectors and labels for good. Later snapshots leave these ids out."""
    with exclusive_writer(call.db, pool) as writer, writer.last_step() as conn:
        return receipts.once(
            conn, call.receipt, Erasure, lambda c: erasure.erase(c, writer.pool.id, body.ids)
        )
