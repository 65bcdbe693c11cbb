from typing import Annotated

from fastapi import Body, Query

from nextpick.schemas.fields import Page, Paging, PoolName
from nextpick.schemas.pools import ClassChanges, Pool, PoolIn
from nextpick_server.api.pools import deletion, service
from nextpick_server.store import pools as pool_store
from nextpick_server.web.call import AsAdmin, AsAnyone, AsWriter
from nextpick_server.web.route import guarded_router
from nextpick_server.work.embedding.models import require_allowed

router = guarded_router("pools")


@router.put("/pools/{pool}")
def put_pool(pool: PoolName, call: AsWriter, body: Annotated[PoolIn, Body(default_factory=PoolIn)]) -> Pool:
    """Create a pool, or change the fields given of one that exists."""
    require_allowed(body.embedder, call.settings)
    require_allowed(body.pretrained_model, call.settings, "pretrained_model")
    return call.write(Pool, lambda conn: service.put(conn, pool, body))


@router.patch("/pools/{pool}")
def patch_pool(pool: PoolName, body: PoolIn, call: AsWriter) -> Pool:
    """Change the fields given."""
    require_allowed(body.embedder, call.settings)
    require_allowed(body.pretrained_model, call.settings, "pretrained_model")
    return call.write(Pool, lambda conn: service.patch(conn, pool, body))


@router.get("/pools")
def list_pools(paging: Annotated[Paging, Query()], call: AsAnyone) -> Page[Pool]:
    with call.db.read() as conn:
        found = service.list_pools(conn, paging, call.caller.pools)
    found.data = [service.for_caller(one, call.caller) for one in found.data]
    return found


@router.get("/pools/{pool}")
def get_pool(pool: PoolName, call: AsAnyone) -> Pool:
    with call.db.read() as conn:
        return service.for_caller(service.describe(conn, pool_store.get(conn, pool)), call.caller)


@router.delete("/pools/{pool}", status_code=204)
def delete_pool(pool: PoolName, call: AsAdmin) -> None:
    """Delete a pool with its items, labels and jobs, for good."""
    call.perform(lambda conn: deletion.hide(conn, pool))
    deletion.purge_hidden(call.db)


@router.post("/pools/{pool}/classes")
def change_classes(pool: PoolName, body: ClassChanges, call: AsWriter) -> Pool:
    """Add, rename or merge classes. Labels follow; probabilities for the old classes go stale."""
    return call.write(Pool, lambda conn: service.change_classes(conn, pool, body, call.caller.name))
