"""Routes that check the key before they read anything, and refuse what they do not know by name."""

import inspect
import re
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from fastapi.routing import APIRoute

from nextpick_server.core import memory
from nextpick_server.core.errors import Invalid, UnsupportedMediaType
from nextpick_server.web import bodies, turns
from nextpick_server.web.call import Needs, service_of
from nextpick_server.web.problems import PROBLEMS
from nextpick_server.web.turns import Lane

MAX_BODY_BYTES = 16 * 2**20
"""For every JSON body but a snapshot's."""
_POOL_NAME = re.compile(r"[\w.-]{1,128}", re.ASCII)
_READS_THAT_LOCK = ("/queries/next",)

Number = Annotated[int, Path(ge=1, lt=2**31, examples=[1])]
"""In a path, such as a model's version."""
Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class _ReadRequest(Request):
    """A request whose body has been read and parsed."""

    content = b""
    parsed: Any = None

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Any:
        return self.parsed


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()
        needs = [one.call for one in self.dependant.dependencies if isinstance(one.call, Needs)]
        self._is_for_readers = any(need.is_for_readers for need in needs)
        self._waits = inspect.iscoroutinefunction(self.endpoint)
        models: list[Any] = [one.field_info.annotation for one in self.dependant.query_params]
        self._parameters = [f.alias or name for model in models for name, f in model.model_fields.items()]

        async def guarded(request: Request) -> Response:
            service = service_of(request)
            authorization = request.headers.get("authorization")
            request.state.caller = await service.authenticator.admit(authorization)
            for need in needs:
                need.check(request)
            self._refuse_unknown_parameters(request)
            request.state.response_model = self.response_model
            share = request.state.share = memory.Share(service.memory)
            try:
                if self.body_field is not None:
                    return await self._with_json(request, handler, share)
                if request.method == "GET":
                    return await self._read(request, handler, share)
                async with self._turn(request):
                    return await handler(request)
            finally:
                share.resize(0)

        return guarded

    def _refuse_unknown_parameters(self, request: Request) -> None:
        known = self._parameters
        for name in request.query_params:
            if name not in known:
                takes = f"This route takes {', '.join(known)}." if known else "This route takes none."
                raise Invalid("unknown_field", f"Unknown query parameter {name!r}. {takes}", field=name)

    def _turn(self, request: Request, body: Any = None) -> AbstractAsyncContextManager[None]:
        """A route that is `async` may wait for long, so it takes a turn for each step, with `Call.run`."""
        named = (request.path_params, request.query_params, body if isinstance(body, dict) else {})
        pool = next((place["pool"] for place in named if isinstance(place.get("pool"), str)), None)
        request.state.pool = pool if pool and _POOL_NAME.fullmatch(pool) else None
        reads = self._is_for_readers or (request.method == "GET" and self.path not in _READS_THAT_LOCK)
        request.state.turn = turn = (pool or self.path, Lane.READ if reads else Lane.WRITE)
        return nullcontext() if self._waits else service_of(request).turns.take(*turn)

    async def _read(self, request: Request, handler: Handler, share: memory.Share) -> Response:
        while True:
            try:
                with memory.charged_to(share):
                    async with self._turn(request):
                        response = await handler(request)
            except memory.Shortfall as shortfall:
                # Its traceback is part of a cycle, which would keep this frame and its answer.
                amount = shortfall.with_traceback(None).amount
            else:
                return await bodies.set_aside(response, service_of(request).settings)
            await turns.make_room(share, amount)

    async def _with_json(self, request: Request, handler: Handler, share: memory.Share) -> Response:
        async with bodies.received(request, MAX_BODY_BYTES, service_of(request).settings) as (file, weight):
            if weight and bodies.media_type(request) != "application/json":
                detail = "Send the header `Content-Type: application/json`."
                raise UnsupportedMediaType("unsupported_media_type", detail)
            if weight <= memory.SMALL_BYTES:
                read = _parsed(request, file.read())
                async with self._turn(read, read.parsed):
                    return await handler(read)
            # The turn comes first, so that what waits for a busy pool takes no memory from the others.
            async with self._turn(request), _large_body(request):
                await turns.make_room(share, weight)
                return await handler(_parsed(request, file.read()))


def _large_body(request: Request) -> AbstractAsyncContextManager[None]:
    pool, lane = request.state.turn
    # A prediction keeps its place while it waits for a worker, which must not cost a write its own.
    return service_of(request).turns.take(f"{lane.name} {pool}", Lane.LARGE_BODY)


def _parsed(request: Request, content: bytes) -> _ReadRequest:
    read = _ReadRequest(request.scope, request.receive)
    read.content = request.state.content = content
    if content:
        read.parsed = bodies.parse_json(content, MAX_BODY_BYTES)
    return read


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=GuardedRoute, responses=PROBLEMS)
