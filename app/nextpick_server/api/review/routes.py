from functools import partial

from nextpick.schemas.fields import PoolName
from nextpick.schemas.labels import LabelsAccepted
from nextpick.schemas.review import Annotators, AnnotatorsQuery, DecisionsIn, ReviewQuery, ReviewQueue
from nextpick.schemas.views import View
from nextpick_server.api.review import annotators, service
from nextpick_server.web.call import AsReader, AsWriter, InQuery
from nextpick_server.web.route import guarded_router
from nextpick_server.web.viewing import assess, view

router = guarded_router("review")


@router.get("/pools/{pool}/annotators")
async def list_annotators(pool: PoolName, query: InQuery[AnnotatorsQuery], call: AsReader) -> Annotators:
    """Each annotator's throughput, agreement with the others, error rate and commonest mistakes."""
    computing = await assess(call, pool, query.wait)
    found = await call.run(lambda: call.read(pool, annotators.describe))
    return found.model_copy(update={"computing": computing})


@router.get("/pools/{pool}/review")
async def review_queue(pool: PoolName, query: InQuery[ReviewQuery], call: AsReader) -> View[ReviewQueue]:
    """Items whose annotators disagree, which is always up to date, and labels that are likely wrong."""
    return await view(call, pool, service.KIND, query.wait, partial(service.present, query))


@router.post("/pools/{pool}/review", response_model_exclude_none=True)
def settle_items(pool: PoolName, body: DecisionsIn, call: AsWriter) -> LabelsAccepted:
    """Decide items' labels, all or none. A decision overrules the votes and takes its item out of review."""
    return call.change(pool, service.settle, body, call.caller)
