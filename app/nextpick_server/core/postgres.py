"""Connections to Postgres that wait only while the server is at work, and keep no state in its session."""

import logging
import math
import threading
import time
from collections.abc import Generator
from contextlib import closing
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.rows import TupleRow

log = logging.getLogger(__name__)

T = TypeVar("T")

APPLICATION_NAME = "nextpick"
LOCK_SECONDS = 30
STATEMENT_SECONDS = 600

_FIXED = {"application_name": APPLICATION_NAME, "client_encoding": "utf8", "autocommit": True}
_UNLESS_IN_URL = {
    "connect_timeout": 2,
    # Without these a server that has vanished, as in a failover, is waited for for hours.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}
_RECONNECT_SECONDS = 0.5
_PREPARE_AFTER = 5
# Behind a pooler each transaction may get another session, so the settings come with each, in the one
# message that begins it.
_SETTINGS = "; ".join(
    (
        # A frozen process must not hold a pool's lock for ever.
        "SET LOCAL idle_in_transaction_session_timeout = '30s'",
        f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'",
        # Tables grow a thousandfold between two runs of autovacuum, and a plan made for the small table
        # scans the big one. Every frequent query here has an index.
        "SET LOCAL enable_seqscan = off",
        "SET LOCAL jit = off",
        "SELECT pg_backend_pid()",
    )
)
BEGIN_WRITE = f"BEGIN; {_SETTINGS}".encode()
BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ; {_SETTINGS}".encode()
_AT_WORK = """
    SELECT 1 FROM pg_stat_activity WHERE pid = %s AND wait_event_type IS DISTINCT FROM 'Client'
"""


class _GivenUp(Exception):
    pass


class WatchedConnection(psycopg.Connection[TupleRow]):
    """A stuck proxy acknowledges packets, so TCP cannot tell it from a slow statement. The server can."""

    options: dict[str, Any]
    silence_seconds: float
    interrupted: threading.Event
    statement_seconds: float = STATEMENT_SECONDS
    _session: int | None = None
    """The server's process for the present transaction."""

    def begin(self, statement: bytes) -> None:
        self._session, self.statement_seconds = None, STATEMENT_SECONDS
        cursor = self.execute(statement, prepare=False)
        while cursor.nextset():
            pass
        ((self._session,),) = cursor.fetchall()
        # A pooler announces a process id of its own, and its next session lacks what was prepared.
        self.prepare_threshold = _PREPARE_AFTER if self._session == self.pgconn.backend_pid else None

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        try:
            return super().wait(self._watched(gen), *arguments, **options)
        except _GivenUp as cause:
            self.pgconn.finish()
            log.warning("A database connection was given up: %s.", cause)
            raise psycopg.OperationalError(f"the connection was given up: {cause}") from None

    def _watched(self, exchange: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """psycopg resumes this when the socket is ready, and ten times a second while it is not."""
        heard = checked = time.monotonic()
        doubts = 0
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                now = time.monotonic()
                if ready:
                    heard, checked, doubts = now, now, 0
                elif self.interrupted.is_set():
                    raise _GivenUp("the service is stopping")
                elif now > heard + self.statement_seconds:
                    raise _GivenUp(f"a statement has run for {now - heard:.0f} seconds")
                # One check may fail by itself, or come just as the answer sets out.
                elif doubts >= (1 if self._session is None else 2):
                    raise _GivenUp(f"it has been silent for {now - heard:.0f} seconds")
                elif now > checked + self.silence_seconds:
                    doubts = 0 if self._is_at_work() else doubts + 1
                    checked = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _is_at_work(self) -> bool:
        if self._session is None:
            return False
        same_server = {"host": self.info.host, "hostaddr": self.info.hostaddr, "port": self.info.port}
        try:
            with closing(_connect(self.options | same_server, self.silence_seconds, self.interrupted)) as new:
                return new.execute(_AT_WORK, [self._session]).fetchone() is not None
        except psycopg.OperationalError:
            return False


def _connect(options: dict[str, Any], silence: float, interrupted: threading.Event) -> WatchedConnection:
    connection = WatchedConnection.connect(**options, prepare_threshold=None)
    connection.options, connection.silence_seconds, connection.interrupted = options, silence, interrupted
    return connection


def make_engine(url: sa.URL, silence_seconds: float, interrupted: threading.Event) -> sa.Engine:
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"), pool_size=16, max_overflow=4, hide_parameters=True
    )
    failed_at, failure = -math.inf, ""

    @sa.event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, ___: object, options: Any) -> Any:
        """Requests that queue up behind a silent server must not each wait out the timeout in turn."""
        nonlocal failed_at, failure
        if time.monotonic() < failed_at + _RECONNECT_SECONDS:
            raise psycopg.OperationalError(failure)
        try:
            return _connect(_UNLESS_IN_URL | options | _FIXED, silence_seconds, interrupted)
        except psycopg.OperationalError as error:
            failed_at, failure = time.monotonic(), str(error)
            raise

    return engine


def begin(engine: sa.Engine, statement: bytes) -> sa.Connection:
    """A connection in a new transaction. Beginning is also the test of one that has lain idle."""
    try:
        return _begin(engine, statement)
    except sa.exc.DBAPIError as error:
        if not error.connection_invalidated:
            raise
    return _begin(engine, statement)


def _begin(engine: sa.Engine, statement: bytes) -> sa.Connection:
    conn = engine.connect()
    try:
        conn.begin()
        driver: Any = conn.connection.driver_connection
        driver.begin(statement)
    except BaseException:
        with conn:
            # On a lost connection this fails, and SQLAlchemy then drops all others of its age too.
            conn.rollback()
        raise
    return conn


def lift_time_limits(conn: sa.Connection) -> None:
    """For a migration or a backup, until its transaction ends. Silence is still noticed."""
    driver: Any = conn.connection.driver_connection
    driver.statement_seconds = math.inf
    conn.exec_driver_sql(
        "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = '10min'"
    )
