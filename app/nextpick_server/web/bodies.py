"""Request bodies, within their limits."""

from collections.abc import AsyncIterator
from typing import Any

from pydantic_core import from_json
from starlette.requests import Request

from nextpick_server.core.errors import Refusal, TooLarge, UnsupportedMediaType

_BYTES_PER_VALUE = 8
_ADVICE = (
    " Send a big snapshot as NPZ, Parquet, Arrow, JSON Lines or CSV, and other things in smaller requests."
)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def limited(request: Request, limit: int) -> AsyncIterator[bytes]:
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        detail = "Content-Encoding is not supported. NPZ and Parquet have compression of their own."
        raise UnsupportedMediaType("unsupported_media_type", detail)
    advice = _ADVICE if media_type(request) == "application/json" else ""
    refusal = TooLarge("body_too_large", f"The body is over the limit of {limit:,} bytes.{advice}")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    size = 0
    async for piece in request.stream():
        size += len(piece)
        if size > limit:
            raise refusal
        yield piece


def parse_json(body: bytes, limit: int) -> Any:
    """NaN and Infinity are let through, so that the refusal can name the item that has them."""
    # Two bytes of JSON can become seventy of Python objects, so the size alone does not bound the memory.
    values = body.count(b",") + body.count(b":") + 2 * body.count(b"[") + 4 * body.count(b"{")
    if values > limit // _BYTES_PER_VALUE:
        raise TooLarge(
            "body_too_large", f"The body has over {limit // _BYTES_PER_VALUE:,} JSON values.{_ADVICE}"
        )
    try:
        return from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise Refusal("invalid_json", f"The body is not valid JSON: {error}.") from None
