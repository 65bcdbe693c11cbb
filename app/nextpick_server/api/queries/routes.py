from typing import Annotated

from fastapi import Query

from nextpick_server.api.queries import service
from nextpick_server.api.queries.schemas import LeaseRequest, NextItems, NextQuery, Released, Renewed, Skipped
from nextpick_server.store.keys import Scope
from nextpick_server.web.call import AsAnnotator, AsAnyone
from nextpick_server.web.route import guarded_router

router = guarded_router("queries")


@router.get("/queries/next")
async def next_items(query: Annotated[NextQuery, Query()], call: AsAnyone) -> NextItems:
    """The items most worth a label. Live leases come back first, so a repeated poll is harmless."""
    call.caller.need_pool(query.pool)
    if query.annotator is not None:
        call.caller.need(Scope.ANNOTATE)
    return await call.wait(
        query.wait,
        lambda: service.next_items(call.db, query),
        until=lambda found: found.reason != "computing",
    )


@router.post("/queries/skip")
def skip_items(body: LeaseRequest, call: AsAnnotator) -> Skipped:
    """Give items back, and never be offered them again."""
    call.caller.need_pool(body.pool)
    return call.write(Skipped, lambda conn: service.skip(conn, body))


@router.post("/queries/release")
def release_items(body: LeaseRequest, call: AsAnnotator) -> Released:
    """Give items back for anyone to take."""
    call.caller.need_pool(body.pool)
    return call.write(Released, lambda conn: service.release(conn, body))


@router.post("/queries/renew")
def renew_leases(body: LeaseRequest, call: AsAnnotator) -> Renewed:
    """Hold items for another `lease_seconds`."""
    call.caller.need_pool(body.pool)
    return call.write(Renewed, lambda conn: service.renew(conn, body))
