"""Shares a fixed amount of memory out among the requests that need much."""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from nextpick.formats.limits import count_values as count_values
from nextpick_server.core.settings import MIB

BUDGET_BYTES = 576 * MIB
SMALL_BYTES = MIB
"""A request may take this much without a share of the budget."""
WORST_SWELLING = 40
"""The most bytes that one character of JSON takes once it is parsed."""
_WORTH_RETURNING = 64 * MIB
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


class Shortfall(Exception):
    """Not enough memory is free. The request is run again once it is."""

    def __init__(self, amount: int) -> None:
        self.amount = amount


class Budget:
    def __init__(self) -> None:
        self.free = BUDGET_BYTES
        self.lock = threading.Lock()


class Share:
    """The part of the budget that one request holds."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._held = budget, 0

    def resize(self, amount: int) -> bool:
        """Whether there was room. What needs more than all gets all, and so runs alone."""
        amount = 0 if amount <= SMALL_BYTES else min(amount, BUDGET_BYTES)
        if self._held - amount >= _WORTH_RETURNING:
            _return_to_system()
        if amount != self._held:
            with self._budget.lock:
                if amount - self._held > self._budget.free:
                    return False
                self._budget.free -= amount - self._held
                self._held = amount
        return True


def _return_to_system() -> None:
    """glibc keeps what a thread has freed for that thread, so large answers would add up over the threads."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)


_share: ContextVar[Share | None] = ContextVar("share", default=None)


@contextmanager
def charged_to(share: Share | None) -> Iterator[None]:
    """Around work that can be repeated, since `need` may cut it short."""
    token = _share.set(share)
    try:
        yield
    finally:
        _share.reset(token)


def need(amount: int) -> None:
    """Say what an answer will take before it is loaded. Never waits: the caller may hold a lock."""
    if (share := _share.get()) is not None and not share.resize(amount):
        raise Shortfall(amount)


def weight(text: bytes) -> int:
    """The memory that JSON takes while it is held as text, parsed and written out again."""
    # One emoji makes Python store each character of its string in four bytes.
    return len(text) * (5 if text.isascii() and b"\\ud8" not in text else 10) + 40 * count_values(text)
