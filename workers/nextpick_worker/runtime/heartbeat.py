"""Keeps a running job's lease, and stops the job when it should not go on."""

import logging
import os
import threading
import time
from contextlib import suppress
from contextvars import copy_context

from nextpick_server.core.db import UNAVAILABLE
from nextpick_server.work import lifecycle
from nextpick_worker.data.run import Run

log = logging.getLogger(__name__)

BEAT_SECONDS = 0.5
DRAIN_SECONDS = 15
"""How long a job may go on after SIGTERM before it is handed back."""
STUCK_SECONDS = 30
"""How long a job that was told to stop may take to notice, before its process is ended."""


class Heartbeat:
    def __init__(self, run: Run, stopping: threading.Event) -> None:
        self._run, self._stopping = run, stopping
        self._done = threading.Event()
        self._thread = threading.Thread(
            target=copy_context().run, args=(self._beat,), name="heartbeat", daemon=True
        )

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _beat(self) -> None:
        monitor = self._run.monitor
        deadline = time.monotonic() + self._run.settings.job_timeout_seconds
        draining = stopped = None
        while not self._done.wait(BEAT_SECONDS):
            now = time.monotonic()
            if draining is None and self._stopping.is_set():
                draining = now
            if stopped is None:
                # Through an outage the job goes on. If its lease lapses meanwhile, it cannot publish.
                with suppress(*UNAVAILABLE):
                    if not self._may_go_on(
                        now > deadline, draining is not None and now > draining + DRAIN_SECONDS
                    ):
                        monitor.cancelled, stopped = True, now
            elif now > stopped + STUCK_SECONDS:
                log.error("The job does not stop, so this process ends.")
                os._exit(1)

    def _may_go_on(self, overdue: bool, drained: bool) -> bool:
        run = self._run
        if overdue:
            limit = run.settings.job_timeout_seconds
            lifecycle.fail(
                run.db,
                run.job,
                f"The job ran past its limit of {limit:g} seconds.",
                dict(run.monitor.seconds),
            )
        elif drained:
            lifecycle.hand_back(run.db, run.job)
        else:
            return lifecycle.renew(
                run.db,
                run.job,
                run.settings.job_lease_seconds,
                run.monitor.progress,
                run.monitor.current,
                dict(run.monitor.seconds),
            )
        return False
