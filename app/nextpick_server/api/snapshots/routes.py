from functools import partial
from typing import Annotated, Any

import anyio.to_thread
from fastapi import Path
from starlette.concurrency import run_in_threadpool

from nextpick.schemas.columns import ColumnChanges, Columns
from nextpick.schemas.fields import PoolName, Token
from nextpick.schemas.snapshots import (
    MAX_PARTS,
    ColumnsQuery,
    CommitIn,
    Part,
    PartQuery,
    Snapshot,
    SnapshotQuery,
    Upload,
)
from nextpick_server.api.snapshots import reading, service, upload_buffer, uploads
from nextpick_server.api.snapshots.service import Submission
from nextpick_server.core import tables
from nextpick_server.core.settings import MIB
from nextpick_server.store import leaks
from nextpick_server.web.call import AsReader, AsWriter, Call, InQuery
from nextpick_server.web.route import guarded_router

router = guarded_router("snapshots")
column_router = guarded_router("columns")

_CORRECTION_BYTES = 256 * MIB
_FILE = {"schema": {"type": "string", "format": "binary"}}
_SNAPSHOT_BODY = {
    "requestBody": {
        "required": True,
        "content": dict.fromkeys(reading.FORMATS, _FILE)
        | {"application/json": {"schema": {"$ref": "#/components/schemas/SnapshotIn"}}},
    }
}


def _submission(call: Call, pool: str | int, query: SnapshotQuery, **further: Any) -> Submission:
    return Submission(pool, query, call.caller.name, upload_buffer.folder(call.settings), **further)


@router.post("/pools/{pool}/snapshots", status_code=201, openapi_extra=_SNAPSHOT_BODY)
async def post_snapshot(pool: PoolName, query: InQuery[SnapshotQuery], call: AsWriter) -> Snapshot:
    """Add or update items, all or none. A field left out keeps its value."""
    pool_id = await run_in_threadpool(lambda: call.read(pool, lambda _, record: record.id))
    async with upload_buffer.buffered(call.request, call.settings) as body:
        submission = _submission(call, pool_id, query, receipt=call.receipt_for(body.digest))
        batches = partial(reading.batches, call.db, pool_id, body.path, body.format, query, call.settings)
        return await call.run_alone(lambda: service.apply(call.db, submission, batches()), body.memory)


@router.post("/pools/{pool}/uploads", status_code=201)
def start_upload(pool: PoolName, call: AsWriter) -> Upload:
    """Start a snapshot that comes in parts. Nothing changes before the commit."""
    return call.change(pool, uploads.start)


@router.put("/pools/{pool}/uploads/{upload}/parts/{number}", openapi_extra=_SNAPSHOT_BODY)
async def put_part(
    pool: PoolName,
    upload: Token,
    number: Annotated[int, Path(ge=1, le=MAX_PARTS, examples=[1])],
    query: InQuery[PartQuery],
    call: AsWriter,
) -> Part:
    """Send some of the items, as a whole file in any format of a snapshot."""
    await run_in_threadpool(lambda: call.look(uploads.result, pool, upload))
    async with upload_buffer.buffered(call.request, call.settings) as body:
        limit = call.settings.max_upload_bytes
        format = uploads.CONTINUED if query.continues else body.format
        put = partial(uploads.put_part, call.db, pool, upload, number, body.path, format, limit)
        return await anyio.to_thread.run_sync(put, limiter=call.service.long_work)


@router.post("/pools/{pool}/uploads/{upload}/commit", status_code=201)
async def commit_upload(
    pool: PoolName, upload: Token, body: CommitIn, query: InQuery[SnapshotQuery], call: AsWriter
) -> Snapshot:
    """Apply the parts as one snapshot. Committing again gives the same answer."""

    def commit() -> Snapshot:
        if earlier := call.look(uploads.result, pool, upload):
            return earlier
        mark = partial(uploads.mark_committed, upload_id=upload)
        submission = _submission(call, pool, query, on_commit=mark)
        with upload_buffer.scratch_file(call.settings) as path:
            formats = uploads.fetch_files(call.db, upload, body.parts, path, call.settings)
            batches = (
                batch
                for format in formats
                for batch in reading.batches(call.db, pool, path, format, query, call.settings)
            )
            snapshot = service.apply(call.db, submission, batches)
        if not query.dry_run:
            uploads.drop_parts(call.db, upload)
        return snapshot

    needed = await run_in_threadpool(uploads.memory_needed, call.db, upload)
    return await call.run_alone(commit, needed)


@router.delete("/pools/{pool}/uploads/{upload}", status_code=204)
def abort_upload(pool: PoolName, upload: Token, call: AsWriter) -> None:
    """Discard the parts."""
    call.look(uploads.result, pool, upload)
    uploads.drop(call.db, tables.uploads.c.id == upload)


@column_router.get("/pools/{pool}/columns")
def get_columns(pool: PoolName, call: AsReader) -> Columns:
    """What each column is used for, and why. Later files are read in this way."""
    return Columns(data=call.read(pool, leaks.marked_columns))


@column_router.patch("/pools/{pool}/columns")
async def patch_columns(
    pool: PoolName, body: ColumnChanges, query: InQuery[ColumnsQuery], call: AsWriter
) -> Snapshot:
    """Give columns other uses. The items, their vectors and the model follow, and the labels stay."""
    options = SnapshotQuery(**query.model_dump(), changed="keep_labels")
    submission = _submission(call, pool, options, receipt=call.receipt, uses=body.uses)
    return await call.run_alone(lambda: service.apply(call.db, submission, iter(())), _CORRECTION_BYTES)
