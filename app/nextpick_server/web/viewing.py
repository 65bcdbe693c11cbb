"""Waits, within a request, for what a worker computes."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection

from nextpick.schemas.views import View
from nextpick_server.store.pools import PoolRecord
from nextpick_server.web.call import Call
from nextpick_server.work import assessments
from nextpick_server.work.views import Follower, Kind

T = TypeVar("T")

USUAL_WAIT = 20


async def view(
    call: Call, pool: str, kind: Kind, wait: float, present: Callable[[Connection, PoolRecord, Any], T | None]
) -> View[T]:
    follower = Follower(call.db, pool, kind, waiting=wait > 0)
    await call.wait(wait, follower.look, until=lambda status: status.settled)
    return await call.run(lambda: follower.read(present))


async def assess(call: Call, pool: str, wait: float | None, *, only_if_contested: bool = False) -> bool:
    """Bring the annotators' error rates up to date, and say whether newer ones are still on their way.

    Without `wait`, it waits a while if a worker runs.
    """
    is_wanted = partial(assessments.is_wanted, only_if_contested=only_if_contested)
    if not await call.run(lambda: call.read(pool, is_wanted)):
        return False
    follower = Follower(call.db, pool, assessments.KIND, waiting=wait != 0)
    status = await call.run(follower.look)
    if wait is None:
        lacks_worker = await call.run(lambda: follower.read(lambda *_: None).notices)
        wait = 0 if lacks_worker else USUAL_WAIT
    if wait and not status.settled:
        status = await call.wait(wait, follower.look, until=lambda status: status.settled)
    return not status.settled
