import time
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection

from nextpick.schemas.fields import PoolName
from nextpick.schemas.keys import Scope
from nextpick.schemas.queries import (
    ClearSkips,
    LeaseRequest,
    NextItems,
    NextQuery,
    Released,
    Renewed,
    Skipped,
    SkipRequest,
    SkipsCleared,
    Unskipped,
)
from nextpick_server.api.queries import polls, service, skipping
from nextpick_server.store.items import ALWAYS_FITTING
from nextpick_server.store.pools import PoolRecord
from nextpick_server.web.call import AsAnnotator, AsAnyone, AsWriter, Call, InQuery
from nextpick_server.web.route import guarded_router

B = TypeVar("B", bound=LeaseRequest)
T = TypeVar("T")

router = guarded_router("queries")


@router.get("/queries/next")
async def next_items(query: InQuery[NextQuery], call: AsAnyone) -> NextItems:
    """The items most worth a label. Live leases come back first, so a repeated poll is harmless."""
    call.caller.need_pool(query.pool)
    if query.annotator is not None:
        call.caller.need(Scope.ANNOTATE)
        call.caller.acting_as(query.annotator)
    deadline = time.monotonic() + query.wait
    served = await _poll(call, query)
    while served.pulse and (left := deadline - time.monotonic()) > 0 and not call.service.stopping:
        await call.wait_for_change(served.pulse, left)
        if await call.request.is_disconnected():
            break
        served = await _poll(call, query)
    if served.pulse and time.monotonic() >= deadline:
        # A ranking that was made under the former settings is better than none.
        served = await _poll(call, query.model_copy(update={"wait": 0}))
    if served.is_whole and len(served.offers) <= ALWAYS_FITTING:
        return polls.present(served)
    return await call.run(lambda: polls.present(polls.completed(call.db, query.pool, served)))


async def _poll(call: Call, query: NextQuery) -> polls.Served:
    if query.limit <= ALWAYS_FITTING:
        return await call.run_together(polls.serve, query, query.limit)
    (served,) = await call.run(lambda: polls.serve(call.db, query.pool, [query]))
    if isinstance(served, Exception):
        raise served
    return served


@router.post("/queries/skip")
def skip_items(body: SkipRequest, call: AsAnnotator) -> Skipped:
    """Give items back, and never be offered them again."""
    return _change_items(call, skipping.skip, body)


@router.post("/queries/unskip")
def unskip_items(body: LeaseRequest, call: AsAnnotator) -> Unskipped:
    """Take this annotator's skips back, and hold the items again."""
    return _change_items(call, skipping.unskip, body)


@router.post("/pools/{pool}/skips/clear")
def clear_skips(pool: PoolName, body: ClearSkips, call: AsWriter) -> SkipsCleared:
    """Forget everybody's skips, which brings retired items back."""
    return call.change(pool, skipping.clear, body)


@router.post("/queries/release")
def release_items(body: LeaseRequest, call: AsAnnotator) -> Released:
    """Give items back for anyone to take."""
    return _change_items(call, service.release, body)


@router.post("/queries/renew")
def renew_leases(body: LeaseRequest, call: AsAnnotator) -> Renewed:
    """Hold items for another `lease_seconds`."""
    return _change_items(call, service.renew, body)


def _change_items(call: Call, work: Callable[[Connection, PoolRecord, B], T], body: B) -> T:
    """The body names the pool and the annotator, and the key must be good for both."""
    call.caller.need_pool(body.pool)
    call.caller.acting_as(body.annotator)
    return call.change(body.pool, work, body)
