from functools import partial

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
from nextpick.schemas.jobs import Job
from nextpick.schemas.similar import SimilarIn
from nextpick_server.api.items import answers, erasure, offering, predictions, service, similar
from nextpick_server.api.jobs.routes import start_job
from nextpick_server.store import idempotency
from nextpick_server.store.snapshot_writer import exclusive_writer
from nextpick_server.web.call import AsAdmin, AsAnyone, AsReader, AsWriter, InQuery
from nextpick_server.web.route import guarded_router
from nextpick_server.web.viewing import view

router = guarded_router("items")


@router.get("/pools/{pool}/items")
async def list_items(pool: PoolName, query: InQuery[ItemsQuery], call: AsReader) -> ItemPage:
    """The items that meet every condition given, in the order in which they first came."""
    predicted, predicting = None, False
    if query.needs_predictions or query.predictions:
        unpack = partial(predictions.unpack, required=query.needs_predictions)
        computed = await view(call, pool, predictions.KIND, query.wait, unpack)
        predicted = predictions.require(computed) if query.needs_predictions else computed.result
        predicting = computed.job is not None
    page = await call.run(lambda: call.read(pool, service.list_items, query, predicted))
    return page.model_copy(update={"predicting": predicting})


@router.get("/pools/{pool}/items/detail")
def get_item(pool: PoolName, query: InQuery[ItemQuery], call: AsReader) -> ItemDetail:
    """One item with its votes, suggestions and history."""
    return call.read(pool, service.detail, query.item)


@router.get("/pools/{pool}/answers")
def list_answers(pool: PoolName, query: InQuery[AnswersQuery], call: AsAnyone) -> AnswerPage:
    """One annotator's labels that stand, the newest first. An annotator's key gets only its own."""
    return call.read(pool, answers.list_answers, query, call.caller)


@router.post("/pools/{pool}/offers")
def offer_items(pool: PoolName, body: OfferIn, call: AsWriter) -> Offered:
    """Put items at the front of the queue, and forget who skipped them."""
    return call.change(pool, offering.offer, body, call.caller)


@router.post("/pools/{pool}/similar", status_code=202)
def find_similar(pool: PoolName, body: SimilarIn, call: AsWriter) -> Job:
    """Find the unlabelled items most like any of the examples. They are the job's results."""
    return start_job(call, pool, similar.start, body)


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
