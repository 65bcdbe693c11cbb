"""Requests, with retries that never apply a write twice."""

import os
import random
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from datetime import datetime
from typing import IO, Any, Self, TypeVar

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_json

from nextpick.client.errors import (
    BY_STATUS,
    ApiError,
    BadArgument,
    Conflict,
    TooMany,
    Unavailable,
    Unreachable,
)
from nextpick.schemas.fields import READING_ANSWER, Page
from nextpick.schemas.views import View

A = TypeVar("A", bound=BaseModel)
Id = str | int
Query = Mapping[str, Any]

DEFAULT_URL = "http://127.0.0.1:8000"
# Below the idle timeouts that proxies commonly have.
LONGEST_POLL = 20.0


class Connection:
    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 60,
        retry_seconds: float = 30,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        """`url` and `api_key` default to NEXTPICK_URL and NEXTPICK_API_KEY.

        A request is tried again for `retry_seconds` after its first failure.
        """
        self.url = (url or os.environ.get("NEXTPICK_URL") or DEFAULT_URL).rstrip("/")
        self.timeout, self.retry_seconds = timeout, retry_seconds
        self._uploaded: dict[str, int] = {}
        """By pool, the version of the last snapshot sent, until `next` has waited for its ranking."""
        key = (os.environ.get("NEXTPICK_API_KEY", "") if api_key is None else api_key).strip()
        if not (key.isascii() and key.isprintable()):
            raise BadArgument("The API key holds characters that no key has.")
        base = web_address(self.url, f"The service's URL must look like {DEFAULT_URL}.")
        self._shown_url = str(base.copy_with(userinfo=b""))
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            transport=transport,
            trust_env=trusts_environment(base),
            # Only plain HTTP on loopback goes without, where loading the authorities would be wasted.
            verify=trusts_environment(base),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, body: Any = None, query: Query | None = None) -> Any:
        """Call any route with a JSON body, with the same retries and errors. Gives the parsed answer."""
        response = self._send(method, path, body, query)
        return response.json() if response.content else None

    def _call(self, model: type[A], method: str, path: str, body: Any = None, **options: Any) -> A:
        response = self._send(method, path, body, **options)
        try:
            # A newer service may add fields.
            return model.model_validate_json(response.content, extra="allow", context=READING_ANSWER)
        except ValidationError as error:
            raise Unreachable(f"{self._shown_url} does not answer {path} as nextpick does.") from error

    def _pages(self, model: type[A], path: str, /, **query: Any) -> Iterator[A]:
        while True:
            found = self._call(Page[model], "GET", path, query=query)  # type: ignore[valid-type]
            yield from found.data
            if found.next_cursor is None:
                return
            query["cursor"] = found.next_cursor

    def _polled(
        self, model: type[A], path: str, query: Query, wait: float, longest: float = LONGEST_POLL
    ) -> Iterator[A]:
        """The answers to a row of long polls, until `wait` seconds have passed. There is at least one."""
        for poll in polls(wait, longest):
            yield self._call(model, "GET", path, query={**query, "wait": poll}, patience=poll)

    def _view(self, model: type[View[A]], path: str, query: Query, wait: float) -> View[A]:
        first = None
        for view in self._polled(model, path, query, wait):
            first = first or view
            # While labels keep coming, no result stays up to date.
            if not (view.stale and view.job) or view.error or view.computed_at != first.computed_at:
                break
        return view

    def _when_computed(self, path: str, query: Query, wait: float) -> httpx.Response:
        """An answer that needs the model's predictions. Its body has not been read yet."""
        deadline = time.monotonic() + wait
        while True:
            poll, began = next(polls(deadline - time.monotonic())), time.monotonic()
            try:
                response = self._send("GET", path, query={**query, "wait": poll}, patience=poll, stream=True)
            except Conflict as error:
                if error.code != "computing" or time.monotonic() >= deadline:
                    raise
                continue
            # Stale predictions that come before the poll's end are as new as the request.
            if not (is_stale(response) and began + poll <= time.monotonic() < deadline):
                return response
            response.close()

    def _receive(self, response: httpx.Response, file: IO[bytes]) -> None:
        with closing(response):
            try:
                file.writelines(response.iter_bytes())
            except httpx.RequestError as cause:
                raise self._unreachable(cause) from cause

    def _send(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Query | None = None,
        *,
        media_type: str = "application/json",
        patience: float = 0,
        stream: bool = False,
    ) -> httpx.Response:
        """`body` is bytes, or a value for JSON. `patience` is added to the timeout."""
        headers = {} if method == "GET" else {"Idempotency-Key": uuid.uuid4().hex}
        if body is not None:
            headers["Content-Type"] = media_type
        request = self._http.build_request(
            method,
            path,
            params={name: _in_query(value) for name, value in given(query or {}).items()},
            content=body if body is None or isinstance(body, bytes) else json_bytes(body),
            headers=headers,
            timeout=httpx.Timeout(self.timeout + patience, connect=min(self.timeout, 10)),
        )
        return self._retried(request, stream)

    def _retried(self, request: httpx.Request, stream: bool) -> httpx.Response:
        deadline, backoff = None, 0.1
        while True:
            error: Exception
            pause = random.uniform(backoff / 2, backoff)
            try:
                response = self._http.send(request, stream=stream)
                if response.is_success:
                    return response
                with closing(response):
                    response.read()
            except httpx.RequestError as cause:
                error = self._unreachable(cause)
            else:
                error, asked = _refusal(response), response.headers.get("retry-after", "")
                if not (asked or isinstance(error, TooMany | Unavailable)):
                    raise error
                pause += int(asked) if asked.isdecimal() else 0
            deadline = deadline or time.monotonic() + self.retry_seconds
            if time.monotonic() + pause > deadline:
                raise error
            time.sleep(pause)
            backoff = min(2 * backoff, 4)

    def _unreachable(self, cause: httpx.RequestError) -> Unreachable:
        error = Unreachable(f"No answer from {self._shown_url}: {str(cause).rstrip('.') or repr(cause)}.")
        error.__cause__ = cause
        return error


def web_address(url: str, refusal: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16:
            return parsed
    raise BadArgument(refusal)


def trusts_environment(url: httpx.URL) -> bool:
    """A proxy from there would reach its own loopback, not this machine's. HTTPS needs its certificates."""
    return url.scheme == "https" or url.host not in ("127.0.0.1", "localhost", "::1")


def _refusal(response: httpx.Response) -> ApiError:
    status = response.status_code
    kind = BY_STATUS.get(status, ApiError)
    with suppress(ValueError, KeyError, TypeError):
        problem = response.json()
        return kind(problem["detail"], status, problem["code"], problem)
    moved = f" It points to {response.headers['location']}." if response.has_redirect_location else ""
    return kind(f"{response.url.netloc.decode()} answered {status} {response.reason_phrase}.{moved}", status)


def is_stale(response: httpx.Response) -> bool:
    return bool(response.headers.get("x-predictions-stale") == "true")


def _in_query(value: Any) -> Any:
    # A time without a zone is local time.
    return value.astimezone().isoformat() if isinstance(value, datetime) else value


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def json_bytes(value: Any) -> bytes:
    """Arrays become lists. NaN is sent as it is, so that the service's refusal names the item."""
    try:
        return to_json(value, fallback=_plain)
    except (PydanticSerializationError, TypeError, UnicodeError) as error:
        raise BadArgument(f"A value cannot be sent as JSON: {error}.") from error


def polls(seconds: float, longest: float = LONGEST_POLL) -> Iterator[float]:
    """How long each of a row of requests may wait, until `seconds` have passed. There is at least one."""
    deadline = time.monotonic() + seconds
    while True:
        yield round(min(max(0, deadline - time.monotonic()), longest), 3)
        if time.monotonic() >= deadline:
            return


def given(values: Query) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def as_conditions(conditions: Query) -> dict[str, Any]:
    """Conditions on items, as a query has them."""
    metadata = conditions.get("filter")
    return {
        **conditions,
        "filter": json_bytes(metadata).decode() if isinstance(metadata, Mapping) else metadata,
    }


def id_list(ids: Iterable[Id]) -> list[Id]:
    if isinstance(ids, str):
        raise BadArgument(f"Give a list of ids, not the one string {ids!r}.")
    return list(ids)


def segment(name: str, what: str) -> str:
    """A name that cannot lead a path to another route."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}", name):
        raise BadArgument(
            f"{name!r} is no {what}: one has up to 128 letters, digits, dots, hyphens and underscores, "
            "and starts with a letter or digit."
        )
    return name


def pool_path(pool: str, rest: str = "") -> str:
    return f"/pools/{segment(pool, 'pool name')}{rest}"
