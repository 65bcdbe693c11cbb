"""Closes the connections of callers who have gone silent, which uvicorn does only between requests."""

import asyncio
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# A caller may work on each piece of a download before it reads the next.
_READER_PATIENCE = 10


class _Impatient(HttpToolsProtocol):
    seconds: ClassVar[float]
    _awaiting_head: asyncio.TimerHandle | None = None
    _awaiting_reader: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()

    def data_received(self, data: bytes) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self._await_head()
        super().data_received(data)

    def _await_head(self) -> None:
        self._awaiting_head = self._awaiting_head or self.loop.call_later(self.seconds, self.transport.close)

    def on_headers_complete(self) -> None:
        _cancel(self._awaiting_head)
        self._awaiting_head = None
        super().on_headers_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._awaiting_reader = self.loop.call_later(_READER_PATIENCE * self.seconds, self.transport.abort)

    def resume_writing(self) -> None:
        _cancel(self._awaiting_reader)
        super().resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._awaiting_head)
        _cancel(self._awaiting_reader)
        super().connection_lost(exc)


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer is not None:
        timer.cancel()


def protocol(seconds: float) -> type[asyncio.Protocol]:
    return type("Impatient", (_Impatient,), {"seconds": seconds})
