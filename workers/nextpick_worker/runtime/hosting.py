"""The long-running programs: the API, with or without a worker of its own, and a worker alone."""

import gc
import logging
import secrets
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydantic import SecretStr

from nextpick_server.app.server import Server
from nextpick_server.core.connect import opened
from nextpick_server.core.db import Database
from nextpick_server.core.errors import SetupError
from nextpick_server.core.settings import Settings
from nextpick_server.work.queue import connect
from nextpick_worker.runtime.supervisor import BAD_SETUP, Supervisor

log = logging.getLogger(__name__)


@contextmanager
def _own_worker(settings: Settings, db: Database, server: Server, device: str = "auto") -> Iterator[None]:
    if settings.redis_url is not None:
        yield
        return
    supervisor = Supervisor(settings, db, device, spare_folder=server.service.spare_folder)
    supervisor.on_unusable = lambda: setattr(server, "should_exit", True)
    thread = supervisor.start()
    try:
        yield
    finally:
        supervisor.stopping.set()
        thread.join()
    if supervisor.is_unusable:
        raise SetupError(f"The worker cannot use the device {device}. Start with --device cpu or auto.")


def serve(settings: Settings, host: str, port: int, device: str = "auto") -> None:
    if settings.redis_url is not None and device != "auto":
        raise SetupError("With Redis, `serve` runs no worker. Give --device to `nextpick worker`.")
    with opened(settings) as db:
        server = Server(settings, db, host, port)
        # uvicorn raises the signal again once it has stopped, which would cut the worker's drain short.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        log.info("Listening on %s", server.url, extra={"fields": {"url": server.url}})
        with _own_worker(settings, db, server, device):
            # A full collection would go through all that start-up made, and stall every request for 0.3 s.
            gc.freeze()
            server.serve_until_stopped()


@contextmanager
def serving(settings: Settings) -> Iterator[str]:
    """The service on a free loopback port for the length of a `with` block. Gives its URL."""
    with opened(settings) as db:
        server = Server(settings, db, "127.0.0.1", 0)
        thread = threading.Thread(target=server.serve_until_stopped, name="api", daemon=True)
        with _own_worker(settings, db, server):
            thread.start()
            try:
                while thread.is_alive() and not server.started:
                    time.sleep(0.01)
                yield server.url
            finally:
                server.should_exit = True
                thread.join()


@contextmanager
def serving_privately(settings: Settings) -> Iterator[tuple[str, str]]:
    """The same, but never on a configured database. Gives its URL and a key that nobody else has."""
    key = secrets.token_urlsafe()
    own = {"database_url": None, "redis_url": None, "admin_key": SecretStr(key)}
    with serving(settings.model_copy(update=own)) as url:
        yield url, key


def work(settings: Settings, device: str, queues: Sequence[str]) -> int:
    if settings.redis_url is not None:
        connect(settings.redis_url.get_secret_value())
    with opened(settings) as db:
        supervisor = Supervisor(settings, db, device, queues)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: supervisor.stopping.set())
        thread = supervisor.start()
        # On Windows, a wait without a limit takes no signals.
        while thread.is_alive():
            thread.join(0.2)
        return BAD_SETUP if supervisor.is_unusable else 0
