from functools import partial
from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse

from nextpick.schemas.exports import ExportQuery
from nextpick.schemas.fields import PoolName
from nextpick_server.api.exports import archives, embeddings, row_columns, service
from nextpick_server.api.exports.writers import PREDICTION, PROVENANCE, SOURCE, SPLIT, WRITERS
from nextpick_server.api.items import predictions
from nextpick_server.store import pool_columns
from nextpick_server.store import pools as pool_store
from nextpick_server.web import assessing
from nextpick_server.web.call import AsReader
from nextpick_server.web.downloads import Download
from nextpick_server.web.route import guarded_router
from nextpick_server.web.viewing import view

router = guarded_router("labels")


@router.get(
    "/pools/{pool}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {kind: {} for kind, _ in WRITERS.values()} | {archives.MEDIA_TYPE: {}}}},
)
async def export(pool: PoolName, query: Annotated[ExportQuery, Query()], call: AsReader) -> StreamingResponse:
    """The labels, with who gave them and how their items were picked, as a file fit to upload again."""

    def find() -> pool_store.PoolRecord:
        with call.db.read() as conn:
            return pool_store.get(conn, pool)

    await assessing.refresh(
        call, pool, query.wait if query.wait < assessing.USUAL_WAIT else None, only_if_contested=True
    )
    record = await call.run(find)
    predicted, stale = None, False
    if query.needs_predictions or (query.predictions and query.format in WRITERS):
        computed = await view(call, pool, predictions.KIND, query.wait, predictions.unpack)
        predicted, stale = predictions.require(computed), computed.stale
    only = await call.run(partial(service.selected, call.db, record, query, predicted))
    if query.format not in WRITERS:
        pieces = await call.run_long_read(
            partial(archives.build, call.db, record, query, only), archives.MEMORY_BYTES
        )
        name = f"{pool}-{query.format}.zip"
        return Download(
            call, pieces, {"Content-Disposition": f'attachment; filename="{name}"'}, archives.MEDIA_TYPE
        )
    headers = {"Content-Disposition": f'attachment; filename="{pool}.{query.format}"'}
    if shown := predicted if query.predictions else None:
        headers |= {"X-Predictions-Model": shown.model, "X-Predictions-Stale": str(stale).lower()}
    media_type, write = WRITERS[query.format]
    split = await call.run(partial(service.has_holdout, call.db, record))
    pages = service.pages(
        call.db,
        record,
        shown,
        holdout=query.holdout,
        machine=query.machine_labels,
        split=split,
        only=only,
        unlabelled=query.predictions or query.is_given,
    )
    further = (SOURCE if query.machine_labels else {}) | (PREDICTION if query.predictions else {})
    further |= SPLIT if split else {}

    def own_columns() -> row_columns.RowColumns:
        with call.db.read() as conn:
            columns = pool_columns.described(conn, record)
        return row_columns.of_pool(columns, PROVENANCE | PREDICTION | SOURCE | SPLIT)

    content = write(pages, record.settings.task, further, await call.run(own_columns))
    return Download(call, content, headers, media_type)


@router.get(
    "/pools/{pool}/embeddings",
    response_class=StreamingResponse,
    responses={200: {"content": {WRITERS["parquet"][0]: {}}}},
)
def export_embeddings(pool: PoolName, call: AsReader) -> StreamingResponse:
    """A Parquet file with the `id` and `embedding` of each item in the pool that has one."""
    headers = {"Content-Disposition": f'attachment; filename="{pool}-embeddings.parquet"'}
    return Download(call, embeddings.as_parquet(call.db, pool), headers, WRITERS["parquet"][0])
