"""By default a signal ends the process at once, and what it meant to remove stays."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    with ExitStack() as restore:
        # Windows has no SIGHUP.
        for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
            # Under nohup, a hang-up is to be ignored.
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda caught, _: sys.exit(128 + caught))
                restore.callback(signal.signal, number, signal.SIG_DFL)
        yield
