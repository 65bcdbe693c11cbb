from typing import Annotated

from fastapi import Query
from sqlalchemy import Connection

from nextpick.schemas.embedding import SkippedItem
from nextpick.schemas.fields import Page, Paging, PoolName
from nextpick.schemas.pools import Pool
from nextpick_server.api.pools import service as pool_service
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import pools as pool_store
from nextpick_server.web.call import AsReader, AsWriter
from nextpick_server.web.route import guarded_router
from nextpick_server.work.embedding import runs as embedding

router = guarded_router("embedding")


@router.get("/pools/{pool}/embedding/skipped")
def list_skipped(pool: PoolName, paging: Annotated[Paging, Query()], call: AsReader) -> Page[SkippedItem]:
    """The items that the built-in embedder could not use, and why."""
    with call.db.read() as conn:
        return run_store.skipped(conn, pool_store.get(conn, pool), paging)


@router.post("/pools/{pool}/embedding/retry")
def retry_embedding(pool: PoolName, call: AsWriter) -> Pool:
    """Try the skipped items again, and go on with a run that failed."""

    def retry(conn: Connection) -> Pool:
        record = pool_store.get(conn, pool, lock=True)
        embedding.retry(conn, record)
        return pool_service.describe(conn, record)

    return call.write(Pool, retry)


@router.post("/pools/{pool}/embedding/renew")
def renew_embedding(pool: PoolName, call: AsWriter) -> Pool:
    """Embed all items again, as those of a new pool would be. It answers the notice `cut_texts`."""

    def renew(conn: Connection) -> Pool:
        record = pool_store.get(conn, pool, lock=True)
        embedding.renew(conn, record)
        return pool_service.describe(conn, record)

    return call.write(Pool, renew)
