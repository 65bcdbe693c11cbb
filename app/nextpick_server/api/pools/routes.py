from typing import Annotated

from fastapi import Body

from nextpick.schemas.embedding import SkippedItem
from nextpick.schemas.fields import Page, Paging, PoolName
from nextpick.schemas.pools import ClassChanges, Pool, PoolIn
from nextpick_server.api.pools import deletion, service
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.web.call import AsAdmin, AsAnyone, AsReader, AsWriter, InQuery
from nextpick_server.web.route import guarded_router
from nextpick_server.work.embedding import runs as embedding
from nextpick_server.work.embedding.models import require_allowed

router = guarded_router("pools")
embedding_router = guarded_router("embedding")


@router.put("/pools/{pool}")
def put_pool(pool: PoolName, call: AsWriter, body: Annotated[PoolIn, Body(default_factory=PoolIn)]) -> Pool:
    """Create a pool, or change the fields given of one that exists."""
    require_allowed(body.embedder, call.settings)
    require_allowed(body.pretrained_model, call.settings, "pretrained_model")
    return call.write(service.put, pool, body)


@router.patch("/pools/{pool}")
def patch_pool(pool: PoolName, body: PoolIn, call: AsWriter) -> Pool:
    """Change the fields given."""
    require_allowed(body.embedder, call.settings)
    require_allowed(body.pretrained_model, call.settings, "pretrained_model")
    return call.change(pool, service.patch, body)


@router.get("/pools")
def list_pools(paging: InQuery[Paging], call: AsAnyone) -> Page[Pool]:
    return call.look(service.list_pools, paging, call.caller)


@router.get("/pools/{pool}")
def get_pool(pool: PoolName, call: AsAnyone) -> Pool:
    return service.for_caller(call.read(pool, service.describe), call.caller)


@router.delete("/pools/{pool}", status_code=204)
def delete_pool(pool: PoolName, call: AsAdmin) -> None:
    """Delete a pool with its items, labels and jobs, for good."""
    call.change(pool, deletion.hide)
    deletion.purge_hidden(call.db)


@router.post("/pools/{pool}/classes")
def change_classes(pool: PoolName, body: ClassChanges, call: AsWriter) -> Pool:
    """Add, rename or merge classes. Labels follow; probabilities for the old classes go stale."""
    return call.change(pool, service.change_classes, body, call.caller.name)


@embedding_router.get("/pools/{pool}/embedding/skipped")
def list_skipped(pool: PoolName, paging: InQuery[Paging], call: AsReader) -> Page[SkippedItem]:
    """The items that the built-in embedder could not use, and why."""
    return call.read(pool, run_store.skipped, paging)


@embedding_router.post("/pools/{pool}/embedding/retry")
def retry_embedding(pool: PoolName, call: AsWriter) -> Pool:
    """Try the skipped items again, and go on with a run that failed."""
    return call.change(pool, service.described_after, embedding.retry)


@embedding_router.post("/pools/{pool}/embedding/renew")
def renew_embedding(pool: PoolName, call: AsWriter) -> Pool:
    """Embed all items again, as those of a new pool would be. It answers the notice `cut_texts`."""
    return call.change(pool, service.described_after, embedding.renew)
