"""Background work that outlives its failures, and logs them. Every long-lived thread is started here."""

import logging
import threading
import time
from collections.abc import Callable
from contextvars import copy_context

from redis import RedisError

from nextpick_server.core.db import UNAVAILABLE, first_line

log = logging.getLogger(__name__)

_REMINDER_SECONDS = 60


def repeat(name: str, work: Callable[[], object], wait: Callable[[], bool]) -> threading.Thread:
    """Run `loop` in a thread."""
    thread = threading.Thread(
        target=copy_context().run, args=(loop, name, work, wait), name=name, daemon=True
    )
    thread.start()
    return thread


def loop(name: str, work: Callable[[], object], wait: Callable[[], bool]) -> None:
    """Wait and work in turn, whatever goes wrong with the work, until `wait` returns True."""
    failure: type[BaseException] | None = None
    logged_at = 0.0
    while not wait():
        try:
            work()
        # A library may call sys.exit, and a panic in a Rust extension is no Exception either.
        except BaseException as error:
            if type(error) is not failure or time.monotonic() > logged_at + _REMINDER_SECONDS:
                failure, logged_at = type(error), time.monotonic()
                _log_failure(name, error)
        else:
            if failure is not None:
                log.info("The task %r works again.", name)
            failure = None


def _log_failure(name: str, error: BaseException) -> None:
    if isinstance(error, UNAVAILABLE):
        log.warning("The database is unavailable to the task %r: %s", name, first_line(error))
    elif isinstance(error, RedisError):
        log.warning("Redis cannot be reached by the task %r: %s", name, error)
    else:
        log.error("The task %r failed, and is tried again.", name, exc_info=error)
