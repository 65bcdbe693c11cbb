"""A running service whose processes and disks can be got at."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import sqlalchemy as sa

from nextpick_server.core.db import UNAVAILABLE, Database
from tests.support.deployment import Deployment
from tests.support.middlemen import PgBouncer, Relay
from tests.support.receiver import Receiver
from tests.support.servers import Postgres, wait_until

WORKERS = 3


class Worker(NamedTuple):
    slot: int
    process: psutil.Process


class Disk:
    """A small file system in memory, so that filling it touches nothing else."""

    def __init__(self, path, megabytes):
        self.path = path
        path.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", path], check=True)

    def fill(self):
        """Takes whatever is free now. Call it again to take what has been freed since."""
        assert self.path.is_mount()
        # If another process takes a block meanwhile, the call fails and takes nothing.
        while free := shutil.disk_usage(self.path).free:
            with (self.path / "filler").open("ab") as filler, suppress(OSError):
                os.posix_fallocate(filler.fileno(), filler.tell(), free)

    def free(self):
        (self.path / "filler").unlink(missing_ok=True)

    def close(self):
        subprocess.run(["umount", "--lazy", self.path], check=True)


class Rig(ExitStack):
    """Production with three workers, or the embedded service. Worker n alone serves the queue `only-n`."""

    def __init__(self, folder, *, embedded, disks, lease_seconds, source=None, pgbouncer=False):
        super().__init__()
        self.folder, self.embedded, self.lease_seconds = folder, embedded, lease_seconds
        self._with_disks, self._source, self._pooled = disks, source, pgbouncer
        self.disks, self.supervisors = {}, {}
        self._announced, self._logged = {}, 0

    def __enter__(self):
        super().__enter__()
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self):
        self.folder.mkdir()
        self.receiver = self.enter_context(Receiver())
        self.postgres = self.relay = self.pgbouncer = None
        if not self.embedded:
            self.postgres = self.enter_context(closing(Postgres(parent=self._disk("postgres", 384))))
            if self._pooled:
                self.pgbouncer = self.enter_context(closing(PgBouncer(self.postgres)))
            self.relay = self.enter_context(closing(Relay(self.pgbouncer or self.postgres)))
        self._disk("data", 256)
        self.service = Deployment(
            self.folder,
            self.relay,
            workers=0,
            webhook_hosts=self.receiver.host,
            job_lease_seconds=self.lease_seconds,
            keep_jobs=10**6,
        )
        if self._source is not None:
            inherited = self.service.environment.get("PYTHONPATH", "")
            self.service.environment["PYTHONPATH"] = f"{self._source}:{inherited}".rstrip(":")
        self.enter_context(self.service)
        self.callback(self._kill_workers)
        url = self.service.database_url
        direct = url if self.embedded else url.replace(f":{self.relay.port}/", f":{self.postgres.port}/")
        self.db = self.enter_context(closing(Database(direct)))
        self._caches = None if self.embedded else self._disk("caches", 64)
        for slot in self.slots:
            self.start_worker(slot)
        self.await_workers(len(self.slots))

    def _disk(self, name, megabytes):
        path = self.folder / name
        if self._with_disks:
            self.disks[name] = self.enter_context(closing(Disk(path, megabytes)))
        else:
            path.mkdir()
        return path

    @property
    def slots(self):
        return range(1 if self.embedded else WORKERS)

    def queue_of(self, slot):
        return "default" if self.embedded else f"only-{slot}"

    def start_worker(self, slot):
        """The embedded service is its own worker's supervisor."""
        self.supervisors[slot] = self.service.api
        if not self.embedded:
            queues = ("--queue", "default", "--queue", self.queue_of(slot))
            self.supervisors[slot] = self.service.spawn(
                "worker", "--data-dir", self._caches / str(slot), *queues
            )

    def start_api(self):
        self.service.start_api()
        if self.embedded:
            self.start_worker(0)

    def workers(self):
        """By id, the slot and the process of each worker that is ready for jobs."""
        with self.service.log.open("rb") as log:
            log.seek(self._logged)
            for line in log:
                if line.endswith(b"\n"):
                    self._logged += len(line)
                    if b'"The worker is ready."' in line:
                        fields = json.loads(line)
                        with suppress(psutil.NoSuchProcess):
                            self._announced[fields["worker"]] = psutil.Process(fields["pid"])
        alive = {
            slot: supervisor for slot, supervisor in self.supervisors.items() if supervisor.poll() is None
        }
        slots = {pid: slot for slot, own in alive.items() for pid in self.service.worker_pids(own)}
        found = {}
        for worker_id, process in self._announced.items():
            if process.pid in slots and process.is_running():
                found[worker_id] = Worker(slots[process.pid], process)
        self._announced = {worker_id: worker.process for worker_id, worker in found.items()}
        return found

    def await_workers(self, at_least=1):
        return wait_until(
            lambda: len(found := self.workers()) >= at_least and list(found.values()), "the workers"
        )

    def rows(self, sql, **values):
        """The harness looks into the database only to time its faults. It judges through the API."""
        with suppress(*UNAVAILABLE), self.db.read() as conn:
            return conn.execute(sa.text(sql), values).all()
        return []

    def cache_files(self, process):
        """They have no name, and can be reached only through the worker's descriptors."""
        found = []
        for link in Path(f"/proc/{process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                target = link.readlink()
                if target.is_relative_to(self.folder) and target.name.endswith("(deleted)"):
                    found.append(link)
        return found

    def _kill_workers(self):
        """A frozen one would not notice that its supervisor has gone."""
        for worker in self.workers().values():
            self.supervisors[worker.slot].kill()
            with suppress(psutil.NoSuchProcess):
                worker.process.kill()


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    while process.status() != psutil.STATUS_STOPPED:
        time.sleep(0.001)
