"""What happens around every request: its id, its log line, its metric and its error answer."""

import logging
import re
import time
import traceback
import uuid

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextpick_server.core import logs
from nextpick_server.web import problems
from nextpick_server.web.access import Gate, foreign_trait
from nextpick_server.web.http_metrics import HTTP_SECONDS

log = logging.getLogger("nextpick_server.requests")

_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")


class RequestFrame:
    def __init__(self, app: ASGIApp, gate: Gate) -> None:
        self._app, self._gate = app, gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        given = request.headers.get("x-request-id", "")
        request_id = given if _USABLE_ID.fullmatch(given) else uuid.uuid4().hex
        logs.request_id.set(request_id)
        start, status = time.perf_counter(), 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-Id"] = request_id
                headers["X-Content-Type-Options"] = "nosniff"
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            if trait := foreign_trait(request):
                await run_in_threadpool(self._gate.refuse_foreign, trait)
            await self._app(scope, receive, send_marked)
        except Exception as error:
            if status:
                raise
            await problems.answer(error)(scope, receive, send_marked)
            # These frames hold the refused body in a cycle, which the collector would come to much later.
            traceback.clear_frames(error.__traceback__)
        finally:
            _account(scope, status, time.perf_counter() - start)


def _account(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"] if scope["method"] in _METHODS else "other"
    route = getattr(scope.get("route"), "path", "other")
    HTTP_SECONDS.labels(method, route, status).observe(seconds)
    # Polls would drown everything else.
    level = logging.DEBUG if method == "GET" and status < 400 else logging.INFO
    fields = {"method": method, "path": scope["path"][:300], "status": status, "seconds": round(seconds, 4)}
    log.log(level, "request", extra={"fields": fields})
