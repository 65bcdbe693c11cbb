"""Progress, phase timings and cancellation of one run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Cancelled(Exception):
    """Raised between two blocks of work once the run has been told to stop."""


class Monitor:
    """Written by the run. Another thread may read it, and may set `cancelled`."""

    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self.seconds: dict[str, float] = {}
        self.current: str | None = None
        self.cancelled = False
        self._clock = clock
        self._since = clock()

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Charge the time inside to `name`. A phase inside another pauses the outer one."""
        outer = self.current
        self._switch(name)
        try:
            self.tick(0.0)
            yield
        finally:
            self._switch(outer)

    def tick(self, fraction: float | None = None) -> None:
        """Call between blocks, with the share of the current phase that is done, for a subclass to show."""
        if self.cancelled:
            raise Cancelled

    def _switch(self, name: str | None) -> None:
        now = self._clock()
        if self.current is not None:
            self.seconds[self.current] = self.seconds.get(self.current, 0.0) + now - self._since
        self.current, self._since = name, now
