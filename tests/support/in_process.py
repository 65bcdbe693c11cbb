"""The service in the test's own process. It starts in a fraction of a second, and a test can patch it."""

import os
import threading
from contextlib import ExitStack, closing, contextmanager
from unittest import mock

from nextpick_server.app.server import Server
from nextpick_server.core import schema
from nextpick_server.core.db import Database
from nextpick_server.core.settings import Settings
from nextpick_server.core.threads import repeat
from nextpick_server.store.workers import CHECK_IN_SECONDS
from tests.support.deployment import Service
from tests.support.servers import wait_until

# A job that another process queued, or that was put off, wakes nobody.
_POLL_SECONDS = 0.25


class InProcess(Service, ExitStack):
    """On SQLite, or with `postgres` on a new database. Without `worker`, jobs wait for `run_jobs`."""

    def __init__(self, folder, postgres=None, *, worker=True, **settings):
        ExitStack.__init__(self)
        Service.__init__(self, folder, postgres, **settings)
        with mock.patch.dict(os.environ, self.environment, clear=True):
            self.settings = Settings()
        self.settings.folder()
        self._has_worker, self._runner = worker, None
        self._turn, self._woken, self._stopped = threading.RLock(), threading.Event(), threading.Event()

    def __enter__(self):
        with ExitStack() as stack:
            self.db = stack.enter_context(closing(Database(self.database_url)))
            schema.migrate(self.db)
            self.server = Server(self.settings, self.db, "127.0.0.1", 0)
            self.url = self.server.url
            threads = [threading.Thread(target=self.server.serve_until_stopped, daemon=True)]
            if self._has_worker:
                self.db.on_job_queued = self._woken.set
                self.runner.check_in()
                threads.append(threading.Thread(target=self._work, daemon=True))
            for thread in threads:
                thread.start()
                stack.callback(thread.join)
            stack.callback(self._stop)
            wait_until(lambda: self.server.started, "the API")
            self.push(stack.pop_all())
        return self

    @property
    def runner(self):
        if self._runner is None:
            # Without it, a test of the API alone imports no torch.
            from nextpick_worker.runtime.runner import Runner

            self._runner = Runner(self.db, self.settings, "in-process", "cpu", ["default", "cpu"])
        return self._runner

    def run_jobs(self):
        """Runs all that are due in this thread, and those that they queue in turn."""
        with self._turn:
            self.runner.run_due_jobs()

    @contextmanager
    def paused(self):
        """No job starts meanwhile, but by `run_jobs`."""
        with self._turn:
            yield

    def _work(self):
        from nextpick_worker.runtime import live_embedding

        embedding = live_embedding.start(self.runner, self.server.service.spare_folder)
        checking_in = repeat("check-in", self.runner.check_in, lambda: self._stopped.wait(CHECK_IN_SECONDS))
        while not self._stopped.is_set():
            self._woken.wait(_POLL_SECONDS)
            self._woken.clear()
            self.run_jobs()
        for thread in (checking_in, *embedding):
            thread.join()

    def _stop(self):
        self._stopped.set()
        self._woken.set()
        if self._runner is not None:
            self._runner.stopping.set()
        self.server.should_exit = self.server.service.stopping = True
