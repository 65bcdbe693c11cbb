from typing import Annotated

from fastapi import Query

from nextpick.schemas.fields import Page, PoolName
from nextpick.schemas.items import Erasure, ErasureIn, Item, ItemsQuery
from nextpick_server.api.items import erasure, service
from nextpick_server.store import idempotency
from nextpick_server.store import pools as pool_store
from nextpick_server.store.snapshot_writer import exclusive_writer
from nextpick_server.web.call import AsAdmin, AsReader
from nextpick_server.web.route import guarded_router

router = guarded_router("items")


@router.get("/pools/{pool}/items")
def list_items(pool: PoolName, query: Annotated[ItemsQuery, Query()], call: AsReader) -> Page[Item]:
    """Items in the order in which they first came."""
    with call.db.read() as conn:
        return service.list_items(conn, pool_store.get(conn, pool), query)


@router.post("/pools/{pool}/erasures")
async def erase_items(pool: PoolName, body: ErasureIn, call: AsAdmin) -> Erasure:
    """Remove items with their data, vectors and labels for good. Later snapshots leave these ids out."""

    def erase() -> Erasure:
        with exclusive_writer(call.db, pool) as writer, writer.last_step() as conn:
            answer = idempotency.once(
                conn, call.receipt, Erasure, lambda c: erasure.erase(c, writer.pool.id, body.ids)
            )
        call.db.empty_log()
        return answer

    return await call.run_alone(erase)
