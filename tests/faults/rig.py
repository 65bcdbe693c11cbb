"""A running service whose processes and disks can be got at."""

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
from tests.faults import network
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


class Replicas(ExitStack):
    """A primary and its synchronous standby, which a database's URL names both."""

    def __init__(self, *, isolated):
        super().__init__()
        if isolated:
            network.start_bridge()
        hosts = [self.enter_context(closing(network.Host(n))) if isolated else None for n in (2, 3)]
        options = ["--synchronous_standby_names=*", "--synchronous_commit=remote_apply"]
        self.primary = self.enter_context(closing(Postgres(host=hosts[0], options=options)))
        self.standby = self.enter_context(
            closing(Postgres(host=hosts[1], options=options, primary=self.primary))
        )

    def new_database(self):
        name = self.primary.new_database().rpartition("/")[2]
        hosts = ",".join(f"{server.address}:{server.port}" for server in (self.primary, self.standby))
        return f"postgresql://nextpick@{hosts}/{name}"

    def promote(self):
        """The new primary commits nothing until the former one follows it."""
        self.standby.administer("SELECT pg_promote()")
        self.primary, self.standby = self.standby, self.primary


class Rig(ExitStack):
    """Production with three workers, or the embedded service. Worker n alone serves the queue `only-n`."""

    def __init__(
        self, folder, setup, *, isolated, lease_seconds, silence_seconds=5, source=None, pgbouncer=False
    ):
        """`isolated` says that the run has its own mounts and network."""
        super().__init__()
        self.folder, self.lease_seconds, self._silence_seconds = folder, lease_seconds, silence_seconds
        self.embedded, self._replicated = setup == "embedded", setup == "replicated"
        self._isolated, self._source, self._pooled = isolated, source, pgbouncer
        self.disks, self.supervisors = {}, {}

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
        self.postgres = self.relay = self.pgbouncer = self.replicas = None
        if self._replicated:
            self.replicas = self.enter_context(Replicas(isolated=self._isolated))
        elif not self.embedded:
            self.postgres = self.enter_context(closing(Postgres(parent=self._disk("postgres", 384))))
            if self._pooled:
                self.pgbouncer = self.enter_context(closing(PgBouncer(self.postgres)))
            self.relay = self.enter_context(closing(Relay(self.pgbouncer or self.postgres)))
        self._disk("data", 256)
        self.receiver = self.enter_context(Receiver())
        self.service = Deployment(
            self.folder,
            self.replicas or self.relay,
            workers=0,
            webhook_hosts=self.receiver.host,
            job_lease_seconds=self.lease_seconds,
            database_silence_seconds=self._silence_seconds,
            keep_jobs=10**6,
        )
        if self._source is not None:
            inherited = self.service.environment.get("PYTHONPATH", "")
            self.service.environment["PYTHONPATH"] = f"{self._source}:{inherited}".rstrip(":")
        self.enter_context(self.service)
        self.callback(self._kill_workers)
        url = self.service.database_url
        direct = url.replace(f":{self.relay.port}/", f":{self.postgres.port}/") if self.relay else url
        self.db = self.enter_context(closing(Database(direct)))
        self._caches = None if self.embedded else self._disk("caches", 64)
        for slot in self.slots:
            self.start_worker(slot)
        self.await_workers(len(self.slots))

    def _disk(self, name, megabytes):
        path = self.folder / name
        if self._isolated:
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
        alive = {
            slot: supervisor for slot, supervisor in self.supervisors.items() if supervisor.poll() is None
        }
        slots = {pid: slot for slot, own in alive.items() for pid in self.service.worker_pids(own)}
        ready = self.service.ready_workers().items()
        return {name: Worker(slots[process.pid], process) for name, process in ready if process.pid in slots}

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
