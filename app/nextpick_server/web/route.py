"""Routes that check the key before they read anything, and refuse what they do not know by name."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from nextpick_server.core.errors import Invalid, UnsupportedMediaType
from nextpick_server.web import bodies
from nextpick_server.web.call import service_of
from nextpick_server.web.problems import PROBLEMS

MAX_BODY_BYTES = 16 * 2**20
"""For every JSON body but a snapshot's."""


class _ReadRequest(Request):
    """A request whose body has been read and parsed."""

    content = b""
    parsed: Any = None

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Any:
        return self.parsed


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            gate = service_of(request).gate
            request.state.caller = await run_in_threadpool(gate.admit, request.headers.get("authorization"))
            self._refuse_unknown_parameters(request)
            return await handler(request if self.body_field is None else await _with_json(request))

        return guarded

    def _refuse_unknown_parameters(self, request: Request) -> None:
        operation = service_of(request).paths[self.path_format][request.method.lower()]
        known = [
            parameter["name"] for parameter in operation.get("parameters", ()) if parameter["in"] == "query"
        ]
        for name in request.query_params:
            if name not in known:
                takes = f"This route takes {', '.join(known)}." if known else "This route takes none."
                raise Invalid("unknown_field", f"Unknown query parameter {name!r}. {takes}", field=name)


async def _with_json(request: Request) -> Request:
    read = _ReadRequest(request.scope, request.receive)
    read.content = request.state.content = b"".join(
        [piece async for piece in bodies.limited(request, MAX_BODY_BYTES)]
    )
    if read.content:
        if bodies.media_type(request) != "application/json":
            raise UnsupportedMediaType(
                "unsupported_media_type", "Send the header `Content-Type: application/json`."
            )
        read.parsed = bodies.parse_json(read.content, MAX_BODY_BYTES)
    return read


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=GuardedRoute, responses=PROBLEMS)
