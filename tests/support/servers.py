"""Private Postgres and Redis servers, started from the system's binaries."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg


class NotInstalled(Exception):
    pass


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what, seconds=120):
    """The first true value of `condition`. The limit only ends a hang, so it is generous."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}")
        time.sleep(0.05)
    return value


def postgres_binaries():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    if initdb is None:
        raise NotInstalled("Postgres is not installed")
    return Path(initdb).resolve().parent


class Postgres:
    """On loopback, or on a `host` of `tests.faults.network`. With `primary`, it is that one's standby."""

    def __init__(self, *, durable=False, parent=None, host=None, options=(), primary=None):
        self.binaries = postgres_binaries()
        self.folder = Path(tempfile.mkdtemp(prefix="nextpick-postgres-", dir=parent))
        self.host, self.address, self.port = host, host.address if host else "127.0.0.1", free_port()
        self.options = ["--max_connections=300", *([] if durable else ["--fsync=off"]), *options]
        # Postgres refuses to run as root.
        self._as = {"cwd": self.folder, "user": "nobody" if os.geteuid() == 0 else None}
        if self._as["user"]:
            shutil.chown(self.folder, "nobody")
        if primary:
            self.follow(primary)
            return
        self._run("initdb", "-D", "data", "-U", "nextpick", "-A", "trust", "-E", "UTF8", "-N")
        if host:
            with (self.folder / "data/pg_hba.conf").open("a") as rules:
                rules.write("host all,replication all samenet trust\n")
        self.start()

    def _run(self, program, *arguments):
        subprocess.run([self.binaries / program, *arguments], check=True, capture_output=True, **self._as)

    def follow(self, primary):
        """Start afresh as its standby."""
        shutil.rmtree(self.folder / "data", ignore_errors=True)
        self._run("pg_basebackup", "-D", "data", "-d", primary.url(), "-R", "-N", "-c", "fast")
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://nextpick@{self.address}:{self.port}/{database}"

    def administer(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as conn:
            conn.execute(statement)

    def new_database(self):
        name = f"db_{uuid.uuid4().hex[:12]}"
        self.administer(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        address = ["-h", self.address, "-p", str(self.port), "-k", ""]
        command = [self.binaries / "postgres", "-D", "data", *address, *self.options]
        how = self._as
        if self.host:
            command, how = self.host.command(*command, user=how["user"]), how | {"user": None}
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **how)
        ready = [self.binaries / "pg_isready", "-q", "-U", "nextpick", "-d", "postgres", *address[:4]]
        wait_until(lambda: subprocess.run(ready).returncode == 0, "Postgres")

    def stop(self):
        """As in a crash: no checkpoint is written."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)


class Redis:
    def __init__(self):
        if shutil.which("redis-server") is None:
            raise NotInstalled("Redis is not installed")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(self._listens, "Redis")

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()

    close = stop
