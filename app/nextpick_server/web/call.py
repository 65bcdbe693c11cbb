"""What a route gets to do its work with."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, TypeVar, TypeVarTuple, cast

import anyio
import anyio.from_thread
import anyio.to_thread
from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel
from sqlalchemy import Connection
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from nextpick.schemas.keys import Scope
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Invalid
from nextpick_server.core.memory import Budget, Share
from nextpick_server.core.settings import Settings
from nextpick_server.store import idempotency
from nextpick_server.store import pools as pool_store
from nextpick_server.store.idempotency import Receipt
from nextpick_server.store.keys import Caller
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.pulses import Pulse
from nextpick_server.web.access import Authenticator
from nextpick_server.web.batches import Batches
from nextpick_server.web.process_metrics import PredictionCounts
from nextpick_server.web.turns import Lane, Turns, make_room
from nextpick_server.web.watch import Watch
from nextpick_server.work import spare_channels
from nextpick_server.work.queue import Waker

T = TypeVar("T")
Q = TypeVar("Q")
Arguments = TypeVarTuple("Arguments")

MAX_IDEMPOTENCY_KEY = 255
_DEPARTURE_POLL_SECONDS = 0.1


@dataclass
class Service:
    """What lives as long as the process."""

    settings: Settings
    db: Database
    authenticator: Authenticator
    waker: Waker | None
    stopping: bool = False
    turns: Turns = field(default_factory=Turns)
    batches: Batches = field(default_factory=Batches)
    watch: Watch = field(default_factory=Watch)
    predictions: PredictionCounts = field(default_factory=PredictionCounts)
    memory: Budget = field(default_factory=Budget)
    health_checks: anyio.CapacityLimiter = field(default_factory=lambda: anyio.CapacityLimiter(2))
    long_work: anyio.CapacityLimiter = field(default_factory=lambda: anyio.CapacityLimiter(6))
    """Threads apart from those of ordinary requests."""
    long_reads: anyio.CapacityLimiter = field(default_factory=lambda: anyio.CapacityLimiter(1))
    """One at a time, so that most of the memory is left for writes."""
    spare_folder: Path = field(default_factory=spare_channels.new_folder)

    @cached_property
    def spare_channel(self) -> spare_channels.RedisChannel | spare_channels.FileChannel:
        return spare_channels.spare_channel(self.settings, self.spare_folder)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


class _NoContent(BaseModel):
    """What a receipt keeps for a route that answers with no body."""


@dataclass(frozen=True)
class Call:
    service: Service
    request: Request
    response: Response
    caller: Caller

    @property
    def db(self) -> Database:
        return self.service.db

    @property
    def settings(self) -> Settings:
        return self.service.settings

    @property
    def share(self) -> Share:
        """Of the process's memory. It is given back when the route returns."""
        share: Share = self.request.state.share
        return share

    @property
    def receipt(self) -> Receipt | None:
        return self.receipt_for(getattr(self.request.state, "content", b""))

    def receipt_for(self, content: bytes) -> Receipt | None:
        """None without an Idempotency-Key. `content` is the body, or a digest of it."""
        key = self.request.headers.get("idempotency-key")
        if not key:
            return None
        if len(key) > MAX_IDEMPOTENCY_KEY:
            detail = f"An Idempotency-Key has at most {MAX_IDEMPOTENCY_KEY} characters."
            raise Invalid("invalid_request", detail, field="Idempotency-Key")
        scope = self.request.scope
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        target = f"{scope['method']} {path}?".encode() + scope["query_string"]
        return Receipt(
            hashlib.sha256(f"{self.caller.id} {key}".encode()).hexdigest(),
            hashlib.sha256(target + b"\n" + content).hexdigest(),
            self.request.state.pool,
        )

    def read(
        self, pool: str, work: Callable[[Connection, PoolRecord, *Arguments], T], *arguments: *Arguments
    ) -> T:
        """Do `work` on a pool, in one transaction that only reads."""
        with self.db.read() as conn:
            return work(conn, pool_store.get(conn, pool), *arguments)

    def look(self, work: Callable[[Connection, *Arguments], T], *arguments: *Arguments) -> T:
        """Like `read`, for work that is not on one pool."""
        with self.db.read() as conn:
            return work(conn, *arguments)

    def write(self, work: Callable[[Connection, *Arguments], T], *arguments: *Arguments) -> T:
        """Make the route's answer in one transaction, and only once for one Idempotency-Key."""
        model = self.request.state.response_model or _NoContent
        with self.db.write() as conn:
            answer = idempotency.once(
                conn, self.receipt, model, lambda conn: work(conn, *arguments) or model()
            )
        return cast(T, answer)

    def change(
        self, pool: str, work: Callable[[Connection, PoolRecord, *Arguments], T], *arguments: *Arguments
    ) -> T:
        """Like `write`, for work on a pool, which it gets locked."""
        return self.write(lambda conn: work(conn, pool_store.get(conn, pool, lock=True), *arguments))

    async def run(self, work: Callable[[], T]) -> T:
        """One step of an `async` route, in a thread, when it is the pool's turn."""
        async with self.service.turns.take(*self.request.state.turn):
            return await run_in_threadpool(work)

    async def run_together(
        self, work: Callable[[Database, str, list[Q]], Sequence[T | Exception]], request: Q, items: int
    ) -> T:
        """Like `run`, but one call of `work` serves all the requests of this pool that are waiting for it."""
        pool, lane = self.request.state.turn
        turn = partial(self.service.turns.take, pool, lane)
        return await self.service.batches.submit(
            (work, pool), partial(work, self.db, pool), request, items, turn
        )

    async def wait_for_change(self, pulse: Pulse, seconds: float) -> None:
        """Until the pool may have something new for a poll. It can also return sooner."""
        await self.service.watch.wait(self.db, pulse, seconds, lambda: self.service.stopping)

    @contextmanager
    def _until_caller_leaves(self) -> Iterator[None]:
        """Ends the waits inside. A thread goes on, unless it calls `anyio.from_thread.check_cancelled`."""

        async def watch() -> None:
            while True:
                await anyio.sleep(_DEPARTURE_POLL_SECONDS)
                if await self.request.is_disconnected():
                    return scope.cancel()

        with anyio.CancelScope() as scope:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
        if scope.cancelled_caught:
            raise ClientDisconnect

    async def run_alone(self, work: Callable[[], T], memory: int = 0) -> T:
        """Long work that makes a pool's next version, after that of earlier requests.

        Once begun it is finished, since a caller who timed out will ask for its result again.
        """
        with self._until_caller_leaves():
            async with self.service.turns.take(self.request.path_params["pool"], Lane.SNAPSHOT):
                await make_room(self.share, memory)
                return await anyio.to_thread.run_sync(work, limiter=self.service.long_work)

    async def run_long_read(self, work: Callable[[Callable[[], None]], T], memory: int) -> T:
        """`work` is given a function to call often, which raises once the caller has left."""
        with self._until_caller_leaves():
            async with self.service.long_reads:
                await make_room(self.share, memory)
                return await anyio.to_thread.run_sync(
                    work, anyio.from_thread.check_cancelled, limiter=anyio.CapacityLimiter(1)
                )

    async def wait(self, seconds: float, look: Callable[[], T], until: Callable[[T], bool]) -> T:
        """Look again and again, holding neither a thread nor a connection in between."""
        start = time.monotonic()
        while True:
            found = await self.run(look)
            waited = time.monotonic() - start
            if until(found) or waited >= seconds or self.service.stopping:
                return found
            if await self.request.is_disconnected():
                raise ClientDisconnect
            await anyio.sleep(min(0.02 + waited / 20, 0.5, seconds - waited))


class Needs:
    """A key with any of these scopes. `GuardedRoute` checks it before it reads the body."""

    def __init__(self, *any_of: Scope) -> None:
        self._any_of = any_of

    @property
    def is_for_readers(self) -> bool:
        return self._any_of == (Scope.READ,)

    def check(self, request: Request) -> None:
        caller: Caller = request.state.caller
        caller.need(*self._any_of)
        if "pool" in request.path_params:
            caller.need_pool(request.path_params["pool"])

    async def __call__(self, request: Request, response: Response) -> Call:
        return Call(service_of(request), request, response, request.state.caller)


# Each also checks a pool named in the path. A route checks one named elsewhere with `caller.need_pool`.
AsAnyone = Annotated[Call, Depends(Needs(Scope.READ, Scope.ANNOTATE))]
AsReader = Annotated[Call, Depends(Needs(Scope.READ))]
AsAnnotator = Annotated[Call, Depends(Needs(Scope.ANNOTATE))]
AsWriter = Annotated[Call, Depends(Needs(Scope.WRITE))]
AsAdmin = Annotated[Call, Depends(Needs(Scope.ADMIN))]

InQuery = Annotated[T, Query()]
"""A route declares its query parameters as the fields of a model."""
