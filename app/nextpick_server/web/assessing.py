"""Brings the weighing of a pool's votes up to date for a request that shows it."""

from nextpick_server.store import pools as pool_store
from nextpick_server.web.call import Call
from nextpick_server.work import assessments
from nextpick_server.work.views import Watch

USUAL_WAIT = 20


async def refresh(call: Call, pool: str, wait: float | None, *, only_if_contested: bool = False) -> bool:
    """Whether a newer one is still on its way. Without `wait`, it waits a while if a worker runs."""

    def is_wanted() -> bool:
        with call.db.read() as conn:
            return assessments.is_wanted(
                conn, pool_store.get(conn, pool), only_if_contested=only_if_contested
            )

    def has_worker() -> bool:
        return not watch.read(lambda *_: None).notices

    if not await call.run(is_wanted):
        return False
    watch = Watch(call.db, pool, assessments.KIND, waiting=wait != 0)
    status = await call.run(watch.look)
    if wait is None:
        wait = USUAL_WAIT if await call.run(has_worker) else 0
    if wait and not status.settled:
        status = await call.wait(wait, watch.look, until=lambda status: status.settled)
    return not status.settled
