"""Every error as an RFC 9457 problem."""

import errno
import logging
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field
from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from nextpick.formats.batch import FormatError
from nextpick_server.core import logs
from nextpick_server.core.db import UNAVAILABLE, ReadOnly, first_line
from nextpick_server.core.errors import Invalid, Refusal, TooLarge, Unavailable

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"


class Problem(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str = Field(description="Stable, for programs.")
    request_id: str | None
    item: str | None = Field(None, description="The id of the item at fault.")
    field: str | None = None


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {
        "description": text,
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for status, text in {
        "4XX": "Refused. Nothing has changed.",
        "503": "Try again after `Retry-After`.",
    }.items()
}


class SharedFailure(Exception):
    """Its cause may be that of several requests, and one exception cannot carry all their tracebacks."""


def answer(error: Exception) -> JSONResponse:
    if isinstance(error, SharedFailure) and isinstance(error.__cause__, Exception):
        error = error.__cause__
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
        return _response(error.status_code, Refusal(code, f"{error.detail}."), dict(error.headers or {}))
    refusal = _as_refusal(error)
    if refusal is None:
        log.error("A request failed.", exc_info=error)
        return _response(500, Refusal("internal_error", "The service failed. Its log has the cause."), {})
    headers = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else {}
    if refusal.status == 408:
        headers["Connection"] = "close"
    if refusal.retry_after is not None:
        headers["Retry-After"] = str(refusal.retry_after)
    return _response(refusal.status, refusal, headers)


def _response(status: int, refusal: Refusal, headers: dict[str, str]) -> JSONResponse:
    problem = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=refusal.detail[:2000],
        code=refusal.code,
        request_id=logs.request_id.get(),
        item=refusal.item,
        field=refusal.field and refusal.field[:200],
    )
    content = problem.model_dump(exclude_none=True) | (refusal.facts or {})
    return JSONResponse(content, status, headers, MEDIA_TYPE)


def _as_refusal(error: Exception) -> Refusal | None:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, FormatError):
        kind = TooLarge if error.code == "limit_exceeded" and error.item is None else Invalid
        return kind(error.code, str(error), item=error.item, field=error.field, facts=error.facts)
    if isinstance(error, RequestValidationError):
        return _invalid_request(error)
    if isinstance(error, ClientDisconnect):
        return Refusal("incomplete_body", "The connection closed before the request was done.")
    if isinstance(error, UNAVAILABLE):
        log.warning("The database is unavailable: %s", first_line(error))
        state = "read-only for now" if isinstance(error, ReadOnly) else "down, full or too busy"
        return Unavailable("database_unavailable", f"The database is {state}.", retry_after=2)
    if isinstance(error, RedisError):
        return Unavailable(
            "database_unavailable", "The database is read-only, and Redis is down.", retry_after=2
        )
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        log.warning("The data folder's disk is full.")
        return Unavailable("disk_full", "The service's disk is full.", retry_after=30)
    return None


def _invalid_request(error: RequestValidationError) -> Invalid:
    """Names the first fault. The rejected value is left out: it may be huge, or not even valid JSON."""
    first = error.errors()[0]
    place = first["loc"][1:] or first["loc"]
    field, item = ".".join(map(str, place)), None
    if first["loc"][:2] == ("body", "labels") and len(place) > 2:
        entry = error.body["labels"][place[1]]
        given = entry.get("id") if isinstance(entry, dict) else None
        item = str(given)[:512] if isinstance(given, str | int) else None
    owner = "" if item is None else f"Item {item!r}: "
    if first["type"] == "extra_forbidden":
        return Invalid("unknown_field", f"{owner}Unknown field {field!r}.", item=item, field=field)
    cause = first["msg"].removeprefix("Value error, ")
    return Invalid("invalid_request", f"{owner}{field}: {cause}.", item=item, field=field)
