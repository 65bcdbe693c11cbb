"""Who waits for whom. A request waits here, where it holds neither a thread nor a connection."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from enum import Enum
from weakref import WeakValueDictionary

import anyio

from nextpick_server.core.errors import Refusal, Unavailable
from nextpick_server.core.memory import Share
from nextpick_server.store import snapshot_writer

PATIENCE_SECONDS = 30
_MEMORY_PATIENCE_SECONDS = 600


class Lane(Enum):
    """The value is how many of one pool's requests may be at work at once."""

    READ = 4
    # They take turns at the pool's lock anyway, and each would wait there with a connection in hand.
    WRITE = 3
    SNAPSHOT = 1
    LARGE_BODY = 2
    DOWNLOAD = 16
    """Of all pools together."""
    ALL_READS = 9
    """Of all pools together. The rest of the API's threads are left for writes."""


class _Line:
    def __init__(self, lane: Lane) -> None:
        self.places = anyio.Semaphore(lane.value, fast_acquire=True)
        self.moved_at = time.monotonic()

    async def enter(self) -> bool:
        """False if the line has stood still for too long."""
        arrived = time.monotonic()
        if self.places.value:
            self.places.acquire_nowait()
            self.moved_at = arrived
            return True
        while (left := max(arrived, self.moved_at) + PATIENCE_SECONDS - time.monotonic()) > 0:
            with anyio.move_on_after(left):
                await self.places.acquire()
                self.moved_at = time.monotonic()
                return True
        return False


class Turns:
    """Keeps one busy pool from taking all threads and connections."""

    def __init__(self) -> None:
        self._lines: WeakValueDictionary[tuple[str, Lane], _Line] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, pool: str, lane: Lane) -> AsyncIterator[None]:
        line = self._lines.get((pool, lane)) or self._lines.setdefault((pool, lane), _Line(lane))
        if not await line.enter():
            raise _busy(lane)
        try:
            async with self.take("", Lane.ALL_READS) if lane is Lane.READ else nullcontext():
                yield
        finally:
            line.places.release()


def _busy(lane: Lane) -> Refusal:
    if lane is Lane.SNAPSHOT:
        return snapshot_writer.busy()
    if lane in (Lane.DOWNLOAD, Lane.ALL_READS):
        return Unavailable("overloaded", "The service is busy with other reads.", retry_after=5)
    return Unavailable("database_unavailable", "The pool is busy with a long change.", retry_after=2)


async def make_room(share: Share, amount: int) -> None:
    """It holds no memory while it waits, so that two requests never wait for one another."""
    deadline = time.monotonic() + _MEMORY_PATIENCE_SECONDS
    while not share.resize(amount):
        share.resize(0)
        if time.monotonic() > deadline:
            raise Unavailable("overloaded", "The service is busy with other large requests.", retry_after=5)
        await anyio.sleep(0.05)
