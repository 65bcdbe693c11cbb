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
from psycopg.conninfo import conninfo_attempts
from psycopg.rows import TupleRow

log = logging.getLogger(__name__)

T = TypeVar("T")

APPLICATION_NAME = "nextpick"
LOCK_SECONDS = 30
STATEMENT_SECONDS = 600

_FIXED = {
    "application_name": APPLICATION_NAME,
    "client_encoding": "utf8",
    "autocommit": True,
    # `Servers` looks for the primary itself, since libpq would refuse to read while there is none.
    "target_session_attrs": "any",
}
_UNLESS_IN_URL = {
    "connect_timeout": 2,
    # Without these a server that has vanished, as in a failover, is waited for for hours.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}
_RECONNECT_SECONDS = 0.5
_SEARCH_SECONDS = 1
_PREPARE_AFTER = 5
_IS_WRITABLE = "current_setting('transaction_read_only') = 'off'"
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
        f"SELECT pg_backend_pid(), {_IS_WRITABLE}",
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

    def begin(self, statement: bytes) -> bool:
        """Whether the transaction may write."""
        self._session, self.statement_seconds = None, STATEMENT_SECONDS
        cursor = self.execute(statement, prepare=False)
        while cursor.nextset():
            pass
        ((self._session, is_writable),) = cursor.fetchall()
        # A pooler announces a process id of its own, and its next session lacks what was prepared.
        self.prepare_threshold = _PREPARE_AFTER if self._session == self.pgconn.backend_pid else None
        return bool(is_writable)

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
        failed_checks = 0
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                now = time.monotonic()
                if ready:
                    heard, checked, failed_checks = now, now, 0
                elif self.interrupted.is_set():
                    raise _GivenUp("the service is stopping")
                elif now > heard + self.statement_seconds:
                    raise _GivenUp(f"a statement has run for {now - heard:.0f} seconds")
                # One check may fail by itself, or come just as the answer sets out.
                elif failed_checks >= (1 if self._session is None else 2):
                    raise _GivenUp(f"it has been silent for {now - heard:.0f} seconds")
                elif now > checked + self.silence_seconds:
                    failed_checks = 0 if self._is_at_work() else failed_checks + 1
                    checked = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _is_at_work(self) -> bool:
        if self._session is None:
            return False
        try:
            with closing(_connect(self.options, self.silence_seconds, self.interrupted)) as new:
                return new.execute(_AT_WORK, [self._session]).fetchone() is not None
        except psycopg.OperationalError:
            return False


def _connect(options: dict[str, Any], silence: float, interrupted: threading.Event) -> WatchedConnection:
    connection = WatchedConnection.connect(**options, prepare_threshold=None)
    connection.options, connection.silence_seconds, connection.interrupted = options, silence, interrupted
    return connection


class Servers:
    """The servers in the URL. Transactions go to the primary, or while there is none to a standby."""

    def __init__(self, url: sa.URL, silence_seconds: float, interrupted: threading.Event) -> None:
        self.engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg"), pool_size=16, max_overflow=4, hide_parameters=True
        )
        self.is_read_only = False
        """Whether the latest transaction found no server that takes writes."""
        self._silence_seconds, self._interrupted = silence_seconds, interrupted
        given = self.engine.dialect.create_connect_args(self.engine.url)[1]
        self._options: dict[str, Any] = {**_UNLESS_IN_URL, **given, **_FIXED}
        self._failed_at = self._searched_at = -math.inf
        self._failure = ""
        sa.event.listen(self.engine, "do_connect", self._connect_for_pool)

    def begin(self, statement: bytes) -> tuple[sa.Connection, bool]:
        """A connection in a new transaction, and whether it may write. This also tests an idle one."""
        try:
            return self._begin(statement, may_move=True)
        except sa.exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
        return self._begin(statement, may_move=False)

    def _begin(self, statement: bytes, *, may_move: bool) -> tuple[sa.Connection, bool]:
        conn = self.engine.connect()
        try:
            conn.begin()
            driver: Any = conn.connection.driver_connection
            is_writable = driver.begin(statement)
            if not is_writable and may_move and self._may_have_primary():
                driver.close()
                raise psycopg.OperationalError("the connection is read-only")
        except BaseException:
            with conn:
                # On a lost connection this fails, and SQLAlchemy then drops all others of its age too.
                conn.rollback()
            raise
        self.is_read_only = not is_writable
        return conn, is_writable

    def _may_have_primary(self) -> bool:
        if not self.is_read_only:
            return True
        if time.monotonic() < self._searched_at + _SEARCH_SECONDS:
            return False
        # One transaction searches, and the others go on reading meanwhile.
        self._searched_at = math.inf
        try:
            connection, is_writable = self._connect_to_best()
            connection.close()
        except psycopg.OperationalError:
            return False
        finally:
            self._searched_at = time.monotonic()
        return is_writable

    def _connect_for_pool(self, *_: object) -> WatchedConnection:
        """Requests that queue up behind a silent server must not each wait out the timeout in turn."""
        if time.monotonic() < self._failed_at + _RECONNECT_SECONDS:
            raise psycopg.OperationalError(self._failure)
        try:
            return self._connect_to_best()[0]
        except psycopg.OperationalError as error:
            self._failed_at, self._failure = time.monotonic(), str(error)
            raise

    def _connect_to_best(self) -> tuple[WatchedConnection, bool]:
        """To the first server that takes writes, or else to the first that answers."""
        answering, failures = [], []
        try:
            for options in conninfo_attempts(self._options):
                try:
                    connection = _connect(options, self._silence_seconds, self._interrupted)
                    if connection.execute(f"SELECT {_IS_WRITABLE}").fetchone() == (True,):
                        return connection, True
                    answering.append(connection)
                except psycopg.OperationalError as error:
                    failures.append(error)
            if not answering:
                raise failures[0]
            return answering.pop(0), False
        finally:
            for spare in answering:
                spare.close()


def lift_time_limits(conn: sa.Connection) -> None:
    """For a migration or a backup, until its transaction ends. Silence is still noticed."""
    driver: Any = conn.connection.driver_connection
    driver.statement_seconds = math.inf
    conn.exec_driver_sql(
        "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = '10min'"
    )
