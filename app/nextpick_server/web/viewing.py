"""Answers a request for a computed view."""

from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import Connection

from nextpick.schemas.views import View
from nextpick_server.store.pools import PoolRecord
from nextpick_server.web.call import Call
from nextpick_server.work.views import Kind, Watch

T = TypeVar("T")


async def view(
    call: Call, pool: str, kind: Kind, wait: float, present: Callable[[Connection, PoolRecord, Any], T | None]
) -> View[T]:
    watch = Watch(call.db, pool, kind, waiting=wait > 0)
    await call.wait(wait, watch.look, until=lambda status: status.settled)
    return await call.run(lambda: watch.read(present))
