"""What uvicorn leaves out: closing the connections of silent callers, and problems for unreadable HTTP."""

import asyncio
import uuid
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from nextpick_server.core import logs
from nextpick_server.core.errors import Refusal
from nextpick_server.web import problems

# A caller may work on each piece of a download before it reads the next.
_READER_PATIENCE = 10
_LONGEST_URL = 2**16 - 1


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

    def send_400_response(self, msg: str) -> None:
        if len(getattr(self, "url", b"")) > _LONGEST_URL:
            msg = f"The address is longer than {_LONGEST_URL:,} bytes."
        token = logs.request_id.set(uuid.uuid4().hex)
        response = problems.answer(Refusal("bad_request", msg))
        logs.request_id.reset(token)
        head = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
        self.transport.write(STATUS_LINE[400] + head + b"connection: close\r\n\r\n" + response.body)
        self.transport.close()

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
