"""An answer that is made piece by piece while it is sent."""

from collections.abc import AsyncIterator, Iterator, Mapping

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from nextpick_server.web import turns
from nextpick_server.web.call import Call


class Download(StreamingResponse):
    """Only so many run at once, since each holds its present piece for as long as the caller likes."""

    def __init__(
        self, call: Call, pieces: Iterator[bytes], headers: Mapping[str, str], media_type: str
    ) -> None:
        async def in_turn() -> AsyncIterator[bytes]:
            while (piece := await call.run(lambda: next(pieces, None))) is not None:
                yield piece

        super().__init__(in_turn(), 200, headers, media_type)
        self._service = call.service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._service.turns.take("", turns.Lane.DOWNLOAD):
            await super().__call__(scope, receive, send)
