from typing import Annotated

from fastapi import Query

from nextpick.schemas.fields import PoolName
from nextpick.schemas.items import (
    AnswerPage,
    AnswersQuery,
    Erasure,
    ErasureIn,
    ItemDetail,
    ItemPage,
    ItemQuery,
    ItemsQuery,
    Offered,
    OfferIn,
)
from nextpick_server.api.items import answers, erasure, offering, predictions, service
from nextpick_server.store import idempotency
from nextpick_server.store import pools as pool_store
from nextpick_server.store.snapshot_writer import exclusive_writer
from nextpick_server.web.call import AsAdmin, AsAnyone, AsReader, AsWriter
from nextpick_server.web.route import guarded_router
from nextpick_server.web.viewing import view

router = guarded_router("items")


@router.get("/pools/{pool}/items")
async def list_items(pool: PoolName, query: Annotated[ItemsQuery, Query()], call: AsReader) -> ItemPage:
    """The items that meet every condition given, in the order in which they first came."""
    predicted, predicting = None, False
    if query.needs_predictions or query.predictions:
        unpack = predictions.unpack if query.needs_predictions else predictions.unpack_if_any
        computed = await view(call, pool, predictions.KIND, query.wait, unpack)
        predicted = predictions.require(computed) if query.needs_predictions else computed.result
        predicting = computed.job is not None

    def read() -> ItemPage:
        with call.db.read() as conn:
            return service.list_items(conn, pool_store.get(conn, pool), query, predicted)

    return (await call.run(read)).model_copy(update={"predicting": predicting})


@router.get("/pools/{pool}/items/detail")
def get_item(pool: PoolName, query: Annotated[ItemQuery, Query()], call: AsReader) -> ItemDetail:
    """One item with its votes, suggestions and history."""
    with call.db.read() as conn:
        return service.detail(conn, pool_store.get(conn, pool), query.item)


@router.get("/pools/{pool}/answers")
def list_answers(pool: PoolName, query: Annotated[AnswersQuery, Query()], call: AsAnyone) -> AnswerPage:
    """One annotator's labels that stand, the newest first. An annotator's key gets only its own."""
    with call.db.read() as conn:
        return answers.list_answers(conn, pool_store.get(conn, pool), query, call.caller)


@router.post("/pools/{pool}/offers")
def offer_items(pool: PoolName, body: OfferIn, call: AsWriter) -> Offered:
    """Put items at the front of the queue, and forget who skipped them."""
    return call.write(Offered, lambda conn: offering.offer(conn, pool, body, call.caller))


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
