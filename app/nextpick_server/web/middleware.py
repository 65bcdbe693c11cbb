"""What happens around every request: its id, its log line, its metric and its error answer."""

import asyncio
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
from nextpick_server.core.errors import Unavailable
from nextpick_server.core.settings import PATH_PREFIX, Settings
from nextpick_server.web import browsers, problems
from nextpick_server.web.access import Authenticator, foreign_trait
from nextpick_server.web.process_metrics import HTTP_SECONDS

log = logging.getLogger("nextpick_server.requests")

_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")


class RequestFrame:
    def __init__(self, app: ASGIApp, authenticator: Authenticator, settings: Settings) -> None:
        self._app, self._authenticator, self._root_path = app, authenticator, settings.root_path
        self._origins = re.compile(browsers.origin_pattern(settings.cors_origins))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        _put_under(scope, self._root_path or request.headers.get("x-forwarded-prefix", "").removesuffix("/"))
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
                if headers.get("location", "").startswith("/"):
                    headers["Location"] = scope.get("root_path", "") + headers["location"]
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            if trait := foreign_trait(request, self._origins):
                await run_in_threadpool(self._authenticator.refuse_foreign, trait)
            await self._app(scope, receive, send_marked)
        except asyncio.CancelledError:
            # Only the end of the time for stopping cancels a request, and uvicorn would answer a bare 500.
            if status:
                raise
            refusal = Unavailable("shutting_down", "The service is stopping.", retry_after=2)
            await problems.answer(refusal)(scope, receive, send_marked)
        except Exception as error:
            if status:
                raise
            await problems.answer(error)(scope, receive, send_marked)
            # These frames hold the refused body in a cycle, which the collector would come to much later.
            traceback.clear_frames(error.__traceback__)
        finally:
            _account(scope, status, time.perf_counter() - start)


def _put_under(scope: Scope, prefix: str) -> None:
    """ASGI's `path` includes the prefix, whether or not the proxy has taken it off."""
    if prefix and re.fullmatch(PATH_PREFIX, prefix):
        scope["root_path"] = prefix
        if not scope["path"].startswith(f"{prefix}/"):
            scope["path"] = prefix + scope["path"]


def _account(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"] if scope["method"] in _METHODS else "other"
    route = getattr(scope.get("route"), "path", "other")
    HTTP_SECONDS.labels(method, route, status).observe(seconds)
    # Polls would drown everything else.
    level = logging.DEBUG if method == "GET" and status < 400 else logging.INFO
    fields = {"method": method, "path": scope["path"][:300], "status": status, "seconds": round(seconds, 4)}
    log.log(level, "request", extra={"fields": fields})
