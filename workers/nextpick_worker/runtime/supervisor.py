"""Keeps a worker process running, and tells the database when one has died. Imports no torch."""

import json
import logging
import secrets
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import SecretStr

from nextpick_server.core import threads
from nextpick_server.core.db import UNAVAILABLE, Database
from nextpick_server.core.settings import Settings
from nextpick_server.work import lifecycle, spare_channels

log = logging.getLogger(__name__)

_STOP_SECONDS = 25
_RESTART_SECONDS = 0.5
# Windows has no name for it.
_SIGKILL = 9
BAD_SETUP = 78
"""The exit status of a worker process that it is no use starting again."""


class Supervisor:
    def __init__(
        self,
        settings: Settings,
        db: Database,
        device: str = "auto",
        queues: Sequence[str] = (),
        spare_folder: Path | None = None,
    ) -> None:
        self._db = db
        values = {
            name: value.get_secret_value() if isinstance(value, SecretStr) else value
            for name, value in settings
        }
        self._orders = {
            "settings": values | {"data_dir": str(settings.folder())},
            "device": device,
            "queues": list(queues),
            "spare_folder": str(spare_folder or spare_channels.new_folder()),
        }
        self.stopping = threading.Event()
        self.is_unusable = False
        self.on_unusable: Callable[[], object] = lambda: None
        self._pause = 0.0

    def start(self) -> threading.Thread:
        """It works until `stopping` is set."""
        return threads.repeat("supervisor", self._supervise_one, lambda: self.stopping.wait(self._pause))

    def _supervise_one(self) -> None:
        self._pause = _RESTART_SECONDS
        worker_id = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        status = self._run_one(worker_id)
        if status == BAD_SETUP:
            self.is_unusable = True
            self.stopping.set()
            self.on_unusable()
        elif not self.stopping.is_set():
            log.error("%s It is started again.", _cause(status))
        # In an outage its job is left to the lease.
        with suppress(*UNAVAILABLE):
            lifecycle.worker_died(self._db, worker_id, _cause(status))

    def _run_one(self, worker_id: str) -> int:
        # In a session of its own, Ctrl-C reaches it only as the supervisor's SIGTERM.
        command = [sys.executable, "-P", "-m", "nextpick_worker.runtime.process"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, text=True) as child:
            print(json.dumps(self._orders | {"id": worker_id}), file=child.stdin, flush=True)
            while child.poll() is None and not self.stopping.wait(0.1):
                pass
            child.terminate()
            try:
                return child.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()
                return child.wait()


def _cause(status: int) -> str:
    if status >= 0:
        return f"The worker process exited with status {status}."
    hint = ", as happens when memory runs out" if status == -_SIGKILL else ""
    return f"The worker process was killed by signal {-status} ({signal.strsignal(-status)}){hint}."
