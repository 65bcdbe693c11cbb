"""One look at the database for all the polls that wait, however many they are."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from starlette.concurrency import run_in_threadpool

from nextpick_server.core.db import UNAVAILABLE, Database
from nextpick_server.store import pulses
from nextpick_server.store.pulses import Pulse

_PAUSE_SECONDS = 0.05
_SHARE_OF_TIME = 0.05
_ROLL_CALL_SECONDS = 15
"""All polls are woken this often, so that those whose callers have gone come to an end."""


class Watch:
    def __init__(self) -> None:
        self._changed: dict[Pulse, asyncio.Event] = {}
        self._looking: asyncio.Task[None] | None = None

    async def wait(self, db: Database, seen: Pulse, seconds: float, stopping: Callable[[], bool]) -> None:
        changed = self._changed.setdefault(seen, asyncio.Event())
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._look(db, stopping))
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await changed.wait()

    async def _look(self, db: Database, stopping: Callable[[], bool]) -> None:
        end, took = time.monotonic() + _ROLL_CALL_SECONDS, 0.0
        try:
            with suppress(*UNAVAILABLE):
                while self._changed and time.monotonic() < end and not stopping():
                    await asyncio.sleep(min(1, max(_PAUSE_SECONDS, took / _SHARE_OF_TIME)))
                    seen = set(self._changed)
                    present, took = await run_in_threadpool(_read, db, {pulse.pool_id for pulse in seen})
                    for pulse in seen.difference(present):
                        self._changed.pop(pulse).set()
        finally:
            while self._changed:
                self._changed.popitem()[1].set()


def _read(db: Database, pool_ids: set[int]) -> tuple[list[Pulse], float]:
    start = time.monotonic()
    with db.read() as conn:
        return pulses.of_pools(conn, pool_ids), time.monotonic() - start
