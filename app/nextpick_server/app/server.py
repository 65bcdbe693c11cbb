"""Runs the API."""

import asyncio
import math
import socket
import sys
from types import FrameType

import uvicorn

from nextpick_server.app import connections
from nextpick_server.app.main import create_app
from nextpick_server.core.db import Database
from nextpick_server.core.errors import SetupError
from nextpick_server.core.settings import Settings
from nextpick_server.web.access import is_loopback
from nextpick_server.web.call import Service


class Server(uvicorn.Server):
    """Listens from the moment it is made, so that a port in use is found out before anything else starts."""

    def __init__(self, settings: Settings, db: Database, host: str, port: int) -> None:
        app = create_app(settings, db)
        self.service: Service = app.state.service
        if not is_loopback(host) and not self.service.authenticator.has_keys():
            raise SetupError(
                f"With no API key the service listens only on loopback, not on {host}. "
                "Make one with `nextpick keys create`, or set NEXTPICK_ADMIN_KEY."
            )
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, backlog=2048)
        except OSError as error:
            raise SetupError(f"Cannot listen on {host} port {port}: {error.strerror}.") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        super().__init__(
            uvicorn.Config(
                app,
                http=connections.protocol(settings.client_silence_seconds),
                log_config=None,
                access_log=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=math.ceil(settings.shutdown_seconds) + 1,
            )
        )

    def serve_until_stopped(self) -> None:
        # A request waits for the interpreter after each statement, often with its pool's lock in hand.
        # At the default of 5 ms, an upload that is being parsed would hold up every annotator.
        sys.setswitchinterval(0.0005)
        self.run([self._socket])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Cancelling a request does not stop its thread, and the process cannot end while one runs.
        service = self.service
        overdue = asyncio.get_running_loop().call_later(
            service.settings.shutdown_seconds, service.db.interrupt
        )
        await super().shutdown(sockets)
        overdue.cancel()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.service.stopping = True
        super().handle_exit(sig, frame)
