"""Connections and transactions, on Postgres or SQLite."""

import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

import psycopg
import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core import postgres
from nextpick_server.core.errors import SetupError


class ReadOnly(Exception):
    """Raised in place of beginning a write. Reads still work."""

    def __init__(self) -> None:
        super().__init__("the database is read-only")


UNAVAILABLE = (
    ReadOnly,
    sa.exc.OperationalError,
    sa.exc.InterfaceError,
    sa.exc.TimeoutError,
    psycopg.OperationalError,
    sqlite3.OperationalError,
)
"""The database is down, read-only, full or too busy. Trying again later may work."""

_HOST_LIST = re.compile(r"(postgres[\w+]*://(?:[^@]*@)?)([^@/?]*,[^@/?]*)((?:[/?].*)?)")
_HOST = re.compile(r"\[?(.*?)\]?(?::([0-9]+))?")
_READERS_SECONDS = 2
_SQLITE_SESSION = (
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA secure_delete = ON",
    "PRAGMA journal_size_limit = 67108864",
)


class Database:
    def __init__(self, url: str, silence_seconds: float = 5) -> None:
        self.on_job_queued: Callable[[], None] = lambda: None
        self._interrupted = threading.Event()
        self._sqlite_turn = threading.Lock()
        parsed = _parse(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self._reader = _sqlite_engine(parsed, "BEGIN", pool_size=16, max_overflow=-1)
            self._writer = _sqlite_engine(parsed, "BEGIN IMMEDIATE", pool_size=1, max_overflow=0)
        else:
            self._servers = postgres.Servers(parsed, silence_seconds, self._interrupted)
            self._reader = self._writer = self._servers.engine

    @property
    def is_read_only(self) -> bool:
        """For Postgres, as the latest transaction found it."""
        if not self.is_sqlite:
            return self._servers.is_read_only
        path = self._writer.url.database or ""
        return not os.access(path, os.W_OK) and os.access(path, os.F_OK)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the database."""
        self._require_going_on()
        with self._reader.begin() if self.is_sqlite else self._on_postgres(postgres.BEGIN_READ) as conn:
            yield conn

    @contextmanager
    def write(self) -> Iterator[Connection]:
        self._require_going_on()
        with self._sqlite_write() if self.is_sqlite else self._on_postgres(postgres.BEGIN_WRITE) as conn:
            conn.info.pop("job_queued", None)
            yield conn
            job_queued = conn.info.pop("job_queued", False)
            self._require_going_on()
        if job_queued:
            self.on_job_queued()

    @contextmanager
    def _on_postgres(self, begin: bytes) -> Iterator[Connection]:
        conn, is_writable = self._servers.begin(begin)
        transaction = conn.get_transaction()
        assert transaction is not None
        try:
            with conn, transaction:
                if begin == postgres.BEGIN_WRITE and not is_writable:
                    raise ReadOnly
                yield conn
        except sa.exc.InternalError as error:
            # Postgres ends a transaction that lay idle, as through a pause or a partition, with this class.
            if error.connection_invalidated:
                raise psycopg.OperationalError(first_line(error)) from error
            raise

    @contextmanager
    def _sqlite_write(self) -> Iterator[Connection]:
        if self.is_read_only:
            raise ReadOnly
        if not self._sqlite_turn.acquire(timeout=postgres.LOCK_SECONDS):
            raise sqlite3.OperationalError("database is locked")
        try:
            with self._writer.begin() as conn:
                yield conn
        except sa.exc.OperationalError as error:
            if getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_READONLY"):
                # What SQLite opened while the files were read-only stays so, and connections share it.
                self.close()
            raise
        finally:
            self._sqlite_turn.release()

    def empty_log(self) -> None:
        """SQLite's write-ahead log still holds deleted rows. It stays as it is under a long reader."""
        if not self.is_sqlite or (path := self._writer.url.database) is None:
            return
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path, _READERS_SECONDS)) as own:
            own.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def interrupt(self) -> None:
        """For a process that has to stop: end the waits on Postgres, and commit nothing more."""
        self._interrupted.set()

    def _require_going_on(self) -> None:
        if self._interrupted.is_set():
            raise sa.exc.TimeoutError("the service is stopping")

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()


def first_line(error: BaseException) -> str:
    """What the driver said, without the statement."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


def announce_job(conn: Connection) -> None:
    """Have a worker woken once this transaction has committed."""
    conn.info["job_queued"] = True


def _parse(url: str) -> sa.URL:
    try:
        parsed = _with_hosts(url)
    except (sa.exc.ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.get_backend_name() not in ("sqlite", "postgres", "postgresql"):
        raise SetupError("NEXTPICK_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME.")
    if "@" in (parsed.host or ""):
        # Otherwise the end of the password would be shown as the host that cannot be found.
        raise SetupError("Write an @ in the password of NEXTPICK_DATABASE_URL as %40.")
    return parsed


def _with_hosts(url: str) -> sa.URL:
    """SQLAlchemy takes libpq's `host1:5432,host2:5432` only as query parameters."""
    if (listed := _HOST_LIST.fullmatch(url)) is None:
        return sa.make_url(url)
    found = [match for host in listed[2].split(",") if (match := _HOST.fullmatch(host))]
    hosts = {"host": ",".join(one[1] for one in found), "port": ",".join(one[2] or "" for one in found)}
    return sa.make_url(listed[1] + listed[3]).update_query_dict(hosts)


def _sqlite_engine(url: sa.URL, begin: str, *, pool_size: int, max_overflow: int) -> sa.Engine:
    engine = sa.create_engine(
        url,
        pool_size=pool_size,
        max_overflow=max_overflow,
        hide_parameters=True,
        connect_args={"timeout": postgres.LOCK_SECONDS, "isolation_level": None},
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _SQLITE_SESSION:
            connection.execute(pragma)

    @sa.event.listens_for(engine, "begin")
    def start(conn: Connection) -> None:
        conn.exec_driver_sql(begin)

    return engine
