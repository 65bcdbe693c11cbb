"""Makes a service's database read-only for a while."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.servers import NotInstalled


@contextmanager
def read_only_file(path):
    if os.geteuid():
        lock, unlock = ["chmod", "a-w", path], ["chmod", "u+w", path]
    else:
        lock, unlock = ["chattr", "+i", path], ["chattr", "-i", path]
    if subprocess.run(lock, capture_output=True).returncode:
        raise NotInstalled("This file system cannot make a file read-only for root")
    try:
        yield
    finally:
        subprocess.run(unlock, check=True)


@contextmanager
def _read_only_sessions(url):
    """A session that begins meanwhile stays read-only afterwards, like one on a former primary."""
    server, _, name = url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        try:
            yield
        finally:
            admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")


def read_only(service):
    url = service.database_url
    if url.startswith("sqlite"):
        return read_only_file(Path(url.removeprefix("sqlite:///")))
    return _read_only_sessions(url)
