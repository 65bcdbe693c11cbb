from typing import Annotated

from fastapi import Query

from nextpick.schemas.columns import ColumnChanges, Columns
from nextpick.schemas.fields import PoolName
from nextpick.schemas.snapshots import ColumnsQuery, Snapshot, SnapshotQuery
from nextpick_server.api.snapshots import service, upload_buffer
from nextpick_server.store import leaks, pool_columns
from nextpick_server.store import pools as pool_store
from nextpick_server.web.call import AsReader, AsWriter
from nextpick_server.web.route import guarded_router

router = guarded_router("columns")

_WORKING_BYTES = 256 * 2**20


@router.get("/pools/{pool}/columns")
def get_columns(pool: PoolName, call: AsReader) -> Columns:
    """What each column is used for, and why. Later files are read in this way."""
    with call.db.read() as conn:
        record = pool_store.get(conn, pool)
        columns = pool_columns.described(conn, record)
        return Columns(data=leaks.marked(columns, leaks.giving_label_away(conn, record, columns)))


@router.patch("/pools/{pool}/columns")
async def patch_columns(
    pool: PoolName, body: ColumnChanges, query: Annotated[ColumnsQuery, Query()], call: AsWriter
) -> Snapshot:
    """Give columns other uses. The items, their vectors and the model follow, and the labels stay."""
    submission = service.Submission(
        pool,
        SnapshotQuery(**query.model_dump(), changed="keep_labels"),
        call.caller.name,
        upload_buffer.folder(call.settings),
        uses=body.uses,
    )
    return await call.run_alone(lambda: service.apply(call.db, submission, iter(())), _WORKING_BYTES)
