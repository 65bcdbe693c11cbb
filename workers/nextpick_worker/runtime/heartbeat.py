"""Keeps a running job's lease, and stops the job when it should not go on."""

import logging
import math
import os
import threading
import time
from functools import partial

from nextpick_server.core import threads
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
        self._deadline = time.monotonic() + run.settings.job_timeout_seconds
        self._drained_at = self._stuck_at = math.inf

    def __enter__(self) -> None:
        # Through an outage the job goes on. If its lease lapses meanwhile, it cannot publish.
        self._thread = threads.repeat("heartbeat", self._beat, partial(self._done.wait, BEAT_SECONDS))

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _beat(self) -> None:
        now, monitor = time.monotonic(), self._run.monitor
        if self._stopping.is_set():
            self._drained_at = min(self._drained_at, now + DRAIN_SECONDS)
        if now > self._stuck_at:
            log.error("The job does not stop, so this process ends.")
            os._exit(1)
        if self._stuck_at == math.inf and not self._may_go_on(now):
            monitor.cancelled, self._stuck_at = True, now + STUCK_SECONDS

    def _may_go_on(self, now: float) -> bool:
        db, job, settings, monitor = self._run.db, self._run.job, self._run.settings, self._run.monitor
        phase, phases = monitor.current, monitor.timings()
        if now > self._deadline:
            cause = f"The job ran past its limit of {settings.job_timeout_seconds:g} seconds."
            lifecycle.fail(db, job, cause, phases)
        elif now > self._drained_at:
            lifecycle.hand_back(db, job)
        else:
            return lifecycle.renew(db, job, settings.job_lease_seconds, monitor.progress, phase, phases)
        return False
