"""Claims jobs and runs them. The RQ worker and the embedded one differ only in what wakes them."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from nextpick_engine.errors import SelectionError
from nextpick_engine.monitor import Cancelled
from nextpick_engine.numerics.storage import drop_resident
from nextpick_server.core import logs
from nextpick_server.core.db import UNAVAILABLE, Database, first_line
from nextpick_server.core.settings import Settings
from nextpick_server.store import workers
from nextpick_server.store.jobs import JobRecord
from nextpick_server.work import lifecycle
from nextpick_worker.data.cache import Cache, is_disk_full
from nextpick_worker.data.run import JobMonitor, Run
from nextpick_worker.jobs.handlers import HANDLERS
from nextpick_worker.models import devices
from nextpick_worker.runtime.heartbeat import Heartbeat

log = logging.getLogger(__name__)

_DISK_FULL_SECONDS = 3
_FREE_ATTEMPTS = 10
"""After so many, a database error is likelier the job's own doing than an outage, and counts as a try."""


class Runner:
    def __init__(
        self, db: Database, settings: Settings, worker_id: str, device: str, queues: Sequence[str]
    ) -> None:
        self.db, self.settings, self.id, self.device, self.queues = db, settings, worker_id, device, queues
        self.stopping = threading.Event()
        self.on_device_lost: Callable[[], object] = self.stopping.set
        self.busy = False
        self.cache = Cache(db, settings.folder(), settings.worker_cache_bytes, settings.worker_memory_bytes)

    def check_in(self) -> None:
        # For a container's health check. A restart mends neither the database nor a full disk.
        with suppress(OSError):
            (self.settings.folder() / "worker-alive").touch()
        with self.db.write() as conn:
            workers.check_in(conn, self.id, self.device, self.queues)
        self.cache.drop_outdated()

    def run_due_jobs(self) -> None:
        self.busy = True
        try:
            while not self.stopping.is_set():
                job = lifecycle.claim(self.db, self.id, self.queues, self.settings.job_lease_seconds)
                if job is None:
                    return
                self._attempt(job)
        except UNAVAILABLE as error:
            log.warning("The database is unavailable: %s", first_line(error))
            self.stopping.wait(1)
        finally:
            self.busy = False
            self.cache.forget_work()
            logs.job_id.set(None)
            logs.request_id.set(None)

    def _run_part_of(self, parent: JobRecord) -> bool:
        part = lifecycle.claim(self.db, self.id, [parent.queue], self.settings.job_lease_seconds, parent.seq)
        if part is not None:
            copy_context().run(self._attempt, part)
        return part is not None

    def _attempt(self, job: JobRecord) -> None:
        logs.job_id.set(job.id)
        logs.request_id.set(job.request_id)
        monitor = JobMonitor(self.cache.keep_to_memory_budget)
        device = devices.for_selection(self.device)
        run = Run(job, self.db, self.cache, self.settings, device, monitor, embedder_device=self.device)
        run.worker, run.run_own_part = self.id, partial(self._run_part_of, job)
        fetched = self.cache.chunks_fetched
        try:
            with Heartbeat(run, self.stopping):
                outcome = HANDLERS[job.kind](run)
            outcome.diagnostics["chunks_fetched"] = self.cache.chunks_fetched - fetched
            if run.passes:
                outcome.diagnostics["passes"] = run.passes
            with monitor.phase("save"):
                saved = lifecycle.succeed(self.db, job, outcome, monitor.timings)
            result = (
                "was dropped" if not saved else "succeeded" if outcome.parts is None else "awaits its parts"
            )
        except Cancelled:
            result = "was stopped"
        except SelectionError as error:
            lifecycle.fail(self.db, job, str(error), monitor.timings())
            result = "failed"
        except UNAVAILABLE as error:
            self._hand_back(job, error)
            raise
        except Exception as error:
            log.exception("The job raised an error.")
            # A damaged copy must not fail the next try as well.
            self.cache.clear()
            drop_resident()
            lifecycle.retry(self.db, job, _cause(error))
            result = "raised an error"
            if cause := devices.fault(self.device):
                # After some CUDA errors every later call of the process fails, and only a new one works.
                log.error("The device %s no longer works: %s", self.device, cause)
                self.on_device_lost()
            if is_disk_full(error):
                # Otherwise this worker would use up the job's tries before a healthy one had a turn.
                self.stopping.wait(_DISK_FULL_SECONDS)
        fields = {
            "kind": job.kind,
            "strategy": job.strategy,
            "attempt": job.attempt,
            "phases": monitor.timings(),
        }
        log.info("The job %s.", result, extra={"fields": fields})

    def _hand_back(self, job: JobRecord, error: Exception) -> None:
        """Once the database is back, so that its outage does not count as one of the job's tries."""
        while not self.stopping.wait(1):
            try:
                if job.attempt < _FREE_ATTEMPTS:
                    lifecycle.hand_back(self.db, job)
                else:
                    lifecycle.retry(self.db, job, f"The database failed: {first_line(error)}")
            except UNAVAILABLE:
                continue
            return


def _cause(error: Exception) -> str:
    if is_disk_full(error):
        return "The worker's disk is full."
    return f"The worker raised {type(error).__name__}: {str(error)[:300]}"
