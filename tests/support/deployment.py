"""The service as real processes, started by the commands that an operator uses."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil

from nextpick_server.core import schema
from nextpick_server.core.db import Database
from tests.support.fork_server import COMMAND_IMPORTS, WORKER_IMPORTS, Forked, address
from tests.support.servers import Redis, free_port, wait_until

IN_TESTS = "PYTEST_VERSION" in os.environ


def clean_environment(**settings):
    """With no settings of the machine's own. `admin_key="x"` sets NEXTPICK_ADMIN_KEY."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NEXTPICK_")}
    # Each process would compile the project again.
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    own = {f"NEXTPICK_{name.upper()}": str(value) for name, value in settings.items()}
    return {"OMP_NUM_THREADS": "1"} | inherited | own


def _for_imports(environment):
    return frozenset(entry for entry in environment.items() if entry[0].startswith(("PYTHON", "HF_", "OMP_")))


_AT_START = frozenset(clean_environment().items())


def _runs(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Service:
    """How a test reaches the service, wherever it runs."""

    def __init__(self, folder, postgres, *, worker_imports=(), **settings):
        self.folder, self.worker_imports, self._parents = folder, worker_imports, folder / "parents"
        self.database_url = (
            postgres.new_database() if postgres else f"sqlite:///{folder / 'data/nextpick.db'}"
        )
        if postgres:
            settings |= {"database_url": self.database_url}
        self.environment = clean_environment(data_dir=folder / "data", **settings)
        self.headers = {"Authorization": f"Bearer {settings['admin_key']}"} if "admin_key" in settings else {}

    def client(self, **options):
        options = {
            "base_url": self.url,
            "headers": self.headers,
            "timeout": 120,
            "trust_env": False,
            # Loading the certificate authorities takes longer than most tests, and there is no TLS here.
            "verify": False,
        } | options
        return httpx.Client(**options)

    def run(self, *arguments):
        """A command, to its end."""
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            status = self._start(arguments, out, err).wait()
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(arguments, status, out.read(), err.read())

    def worker_pids(self, supervisor):
        """Of the worker processes that it has started, the oldest first."""
        own = [path for path in self._parents.iterdir() if path.read_text() == str(supervisor.pid)]
        forked = [int(path.name) for path in sorted(own, key=lambda path: path.stat().st_mtime_ns)]
        with suppress(psutil.NoSuchProcess):
            return forked or [child.pid for child in psutil.Process(supervisor.pid).children()]
        return []

    def _start(self, arguments, out, err):
        args = ["nextpick", *map(str, arguments)]
        self._parents.mkdir(exist_ok=True)
        # Benchmarks measure processes that were started as an operator starts them.
        # A forked process has done its imports, so a variable that bears on them would come too late.
        if not IN_TESTS or _for_imports(self.environment) != _for_imports(dict(_AT_START)):
            command = [sys.executable, "-m", *args]
            return subprocess.Popen(command, env=self.environment, stdout=out, stderr=err, cwd=self.folder)
        imports = [*WORKER_IMPORTS, *self.worker_imports]
        workers = address("workers", _AT_START), imports, str(self._parents)
        with Path(os.devnull).open() as nothing:
            files = [file.fileno() for file in (nothing, out, err)]
            server = address("commands", _AT_START)
            return Forked(server, COMMAND_IMPORTS, args, self.environment, self.folder, files, workers)


class Deployment(Service):
    """Embedded, or with `postgres` on a new database and a Redis of its own."""

    def __init__(self, folder, postgres=None, *, workers=1, **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / "log"
        self.redis = postgres and Redis()
        if postgres:
            settings |= {"redis_url": self.redis.url}
        super().__init__(folder, postgres, **settings)
        self._processes, self._announced, self._logged = [], {}, 0
        self.workers = []
        self._worker_count = workers if postgres else 0

    def __enter__(self):
        try:
            if self.redis:
                with closing(Database(self.database_url)) as db:
                    schema.migrate(db)
            for _ in range(self._worker_count):
                self.start_worker()
            self.start_api()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        # A worker process ends by itself once its supervisor has gone.
        for process in self._processes:
            process.kill()
            process.wait()
        if self.redis:
            self.redis.close()

    def spawn(self, *arguments):
        with self.log.open("a") as log:
            process = self._start(arguments, log, log)
        self._processes.append(process)
        return process

    def start_api(self):
        self.api = self.spawn("serve", "--port", self.port)
        wait_until(self._answers, "the API")

    def start_worker(self, *arguments):
        folder = self.folder / f"worker-{len(self.workers)}"
        self.workers.append(self.spawn("worker", "--data-dir", folder, *arguments))
        return self.workers[-1]

    def ready_workers(self):
        """By id, the process of each worker that has said that it is ready, and still runs."""
        with self.log.open("rb") as log:
            log.seek(self._logged)
            for line in log:
                if line.endswith(b"\n"):
                    self._logged += len(line)
                    if b'"The worker is ready."' in line:
                        fields = json.loads(line)
                        with suppress(psutil.NoSuchProcess):
                            self._announced[fields["worker"]] = psutil.Process(fields["pid"])
        self._announced = {name: process for name, process in self._announced.items() if _runs(process)}
        return self._announced.copy()

    def _answers(self):
        assert self.api.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError), self.client() as http:
            return http.get("/healthz").is_success
        return False
