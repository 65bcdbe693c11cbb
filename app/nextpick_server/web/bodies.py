"""Bodies of requests and answers, within their limits. A big one waits on disk while it travels."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO, Any

import anyio
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from nextpick_server.core import memory
from nextpick_server.core.errors import Refusal, TooLarge, TooSlow, UnsupportedMediaType
from nextpick_server.core.settings import Settings

PIECE_BYTES = 2**18
_BYTES_PER_VALUE = 8
_ADVICE = (
    " Send a big snapshot as NPZ, Parquet, Arrow, JSON Lines or CSV, and other things in smaller requests."
)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def limited(request: Request, limit: int, settings: Settings) -> AsyncIterator[bytes]:
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        detail = "Content-Encoding is not supported. NPZ and Parquet have compression of their own."
        raise UnsupportedMediaType("unsupported_media_type", detail)
    advice = _ADVICE if media_type(request) == "application/json" else ""
    refusal = TooLarge("body_too_large", f"The body is over the limit of {limit:,} bytes.{advice}")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    size, pieces = 0, request.stream()
    while True:
        with anyio.move_on_after(settings.client_silence_seconds) as waiting:
            piece = await anext(pieces, b"")
        if waiting.cancelled_caught:
            detail = f"No more of the body has come for {settings.client_silence_seconds:g} seconds."
            raise TooSlow("incomplete_body", detail, retry_after=1)
        if not piece:
            return
        if (size := size + len(piece)) > limit:
            raise refusal
        yield piece


@asynccontextmanager
async def received(request: Request, limit: int, settings: Settings) -> AsyncIterator[tuple[IO[bytes], int]]:
    """A JSON body, and the memory that working on it will take."""
    with tempfile.SpooledTemporaryFile(PIECE_BYTES, dir=str(settings.data_dir)) as file:
        weight = 0
        async for piece in limited(request, limit, settings):
            file.write(piece)
            # Checking makes a copy.
            weight += 2 * memory.weight(piece)
        file.seek(0)
        yield file, weight


async def set_aside(response: Response, settings: Settings) -> Response:
    """The same answer, which takes no memory however slowly it is read."""
    if len(getattr(response, "body", b"")) <= 4 * PIECE_BYTES:
        return response
    file = tempfile.TemporaryFile(dir=settings.data_dir)  # noqa: SIM115

    async def pieces() -> AsyncIterator[bytes]:
        with file:
            file.seek(0)
            while piece := file.read(PIECE_BYTES):
                yield piece

    await run_in_threadpool(file.write, response.body)
    return StreamingResponse(pieces(), response.status_code, response.headers)


def parse_json(body: bytes, limit: int) -> Any:
    """NaN and Infinity are let through, so that the refusal can name the item that has them."""
    # Two bytes of JSON can become seventy of Python objects, so the size alone does not bound the memory.
    if memory.count_values(body) > limit // _BYTES_PER_VALUE:
        raise TooLarge(
            "body_too_large", f"The body has over {limit // _BYTES_PER_VALUE:,} JSON values.{_ADVICE}"
        )
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise Refusal("invalid_json", f"The body is not valid JSON: {error}.") from None
