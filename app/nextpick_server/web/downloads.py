"""An answer that is made piece by piece while it is sent."""

from collections.abc import AsyncIterator, Iterator, Mapping
from functools import partial
from typing import IO

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from nextpick_server.core.settings import MIB
from nextpick_server.web import turns
from nextpick_server.web.call import Call


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    """All of a temporary file, which is then closed."""
    with file:
        file.seek(0)
        yield from iter(partial(file.read, MIB), b"")


class Download(StreamingResponse):
    """Only so many run at once, since each holds its present piece for as long as the caller likes."""

    def __init__(
        self, call: Call, pieces: Iterator[bytes], name: str, media_type: str, headers: Mapping[str, str] = {}
    ) -> None:
        async def in_turn() -> AsyncIterator[bytes]:
            while (piece := await call.run(lambda: next(pieces, None))) is not None:
                yield piece

        attachment = {"Content-Disposition": f'attachment; filename="{name}"'}
        super().__init__(in_turn(), 200, {**attachment, **headers}, media_type)
        self._service = call.service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._service.turns.take("", turns.Lane.DOWNLOAD):
            await super().__call__(scope, receive, send)
