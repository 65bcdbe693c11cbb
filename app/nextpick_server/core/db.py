"""Connections and transactions, on Postgres or SQLite."""

import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.errors import SetupError

UNAVAILABLE = (
    sa.exc.OperationalError,
    sa.exc.InterfaceError,
    sa.exc.TimeoutError,
    psycopg.OperationalError,
    sqlite3.OperationalError,
)
"""The database is down, full or too busy. Trying again later may work."""

APPLICATION_NAME = "nextpick"
_POSTGRES_CONNECTION = {
    "application_name": APPLICATION_NAME,
    "client_encoding": "utf8",
    "connect_timeout": 2,
    # Without these a server that has vanished, as in a failover, is waited for for hours.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}
_RECONNECT_SECONDS = 0.5
_POSTGRES_SESSION = (
    # A frozen process must not hold a pool's lock for ever.
    "SET idle_in_transaction_session_timeout = '30s'",
    "SET lock_timeout = '60s'",
    # Tables grow a thousandfold between two runs of autovacuum, and a plan made for the small table
    # scans the big one. Every frequent query here has an index.
    "SET enable_seqscan = off",
    "SET jit = off",
)
_SQLITE_SESSION = (
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA secure_delete = ON",
    "PRAGMA journal_size_limit = 67108864",
)


class Database:
    def __init__(self, url: str) -> None:
        self.on_job_queued: Callable[[], None] = lambda: None
        self._turn: AbstractContextManager[Any]
        parsed = _parse(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self._reader = _sqlite_engine(parsed, "BEGIN", pool_size=16, max_overflow=-1)
            self._writer = _sqlite_engine(parsed, "BEGIN IMMEDIATE", pool_size=1, max_overflow=0)
            self._turn = threading.Lock()
        else:
            self._writer = _postgres_engine(parsed)
            self._reader = self._writer.execution_options(isolation_level="REPEATABLE READ")
            self._turn = nullcontext()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the database."""
        with self._reader.begin() as conn:
            yield conn

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._turn, self._writer.begin() as conn:
            conn.info.pop("job_queued", None)
            yield conn
            job_queued = conn.info.pop("job_queued", False)
        if job_queued:
            self.on_job_queued()

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()


def first_line(error: Exception) -> str:
    """What the driver said, without the statement."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


def announce_job(conn: Connection) -> None:
    """Have a worker woken once this transaction has committed."""
    conn.info["job_queued"] = True


def _parse(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.get_backend_name() not in ("sqlite", "postgres", "postgresql"):
        raise SetupError("NEXTPICK_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME.")
    if "@" in (parsed.host or ""):
        # Otherwise the end of the password would be shown as the host that cannot be found.
        raise SetupError("Write an @ in the password of NEXTPICK_DATABASE_URL as %40.")
    return parsed


def _postgres_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_size=16,
        max_overflow=4,
        pool_pre_ping=True,
        hide_parameters=True,
        connect_args=_POSTGRES_CONNECTION,
    )
    failed_at, failure = -math.inf, ""

    @sa.event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, arguments: Any, options: Any) -> Any:
        """Requests that queue up behind a silent server must not each wait out the timeout in turn."""
        nonlocal failed_at, failure
        if time.monotonic() < failed_at + _RECONNECT_SECONDS:
            raise psycopg.OperationalError(failure)
        try:
            return psycopg.connect(*arguments, **options)
        except psycopg.OperationalError as error:
            failed_at, failure = time.monotonic(), str(error)
            raise

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("; ".join(_POSTGRES_SESSION))
        connection.commit()

    return engine


def _sqlite_engine(url: sa.URL, begin: str, *, pool_size: int, max_overflow: int) -> sa.Engine:
    engine = sa.create_engine(
        url,
        pool_size=pool_size,
        max_overflow=max_overflow,
        hide_parameters=True,
        connect_args={"timeout": 60, "isolation_level": None},
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _SQLITE_SESSION:
            connection.execute(pragma)

    @sa.event.listens_for(engine, "begin")
    def start(conn: Connection) -> None:
        conn.exec_driver_sql(begin)

    return engine
