from functools import partial

from fastapi.responses import StreamingResponse

from nextpick.schemas.exports import ExportQuery
from nextpick.schemas.fields import PoolName
from nextpick_server.api.exports import archives, embeddings, service
from nextpick_server.api.exports.writers import WRITERS
from nextpick_server.api.items import predictions
from nextpick_server.web.call import AsReader, InQuery
from nextpick_server.web.downloads import Download
from nextpick_server.web.route import guarded_router
from nextpick_server.web.viewing import USUAL_WAIT, assess, view

router = guarded_router("labels")


@router.get(
    "/pools/{pool}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {kind: {} for kind, _ in WRITERS.values()} | {archives.MEDIA_TYPE: {}}}},
)
async def export(pool: PoolName, query: InQuery[ExportQuery], call: AsReader) -> StreamingResponse:
    """The labels, with who gave them and how their items were picked, as a file fit to upload again."""
    await assess(call, pool, query.wait if query.wait < USUAL_WAIT else None, only_if_contested=True)
    record = await call.run(lambda: call.read(pool, lambda _, record: record))
    predicted, stale = None, False
    if query.needs_predictions or (query.predictions and query.format in WRITERS):
        computed = await view(call, pool, predictions.KIND, query.wait, predictions.unpack)
        predicted, stale = predictions.require(computed), computed.stale
    plan = await call.run(partial(service.planned, call.db, record, query, predicted))
    if query.format not in WRITERS:
        pieces = await call.run_long_read(partial(archives.build, call.db, plan), archives.MEMORY_BYTES)
        return Download(call, pieces, f"{pool}-{query.format}.zip", archives.MEDIA_TYPE)
    headers = {}
    if plan.predictions:
        headers = {"X-Predictions-Model": plan.predictions.model, "X-Predictions-Stale": str(stale).lower()}
    pieces = await call.run(partial(service.as_table, call.db, plan, query.format))
    return Download(call, pieces, f"{pool}.{query.format}", WRITERS[query.format][0], headers)


@router.get(
    "/pools/{pool}/embeddings",
    response_class=StreamingResponse,
    responses={200: {"content": {WRITERS["parquet"][0]: {}}}},
)
def export_embeddings(pool: PoolName, call: AsReader) -> StreamingResponse:
    """A Parquet file with the `id` and `embedding` of each item in the pool that has one."""
    pieces = embeddings.as_parquet(call.db, pool)
    return Download(call, pieces, f"{pool}-embeddings.parquet", WRITERS["parquet"][0])
