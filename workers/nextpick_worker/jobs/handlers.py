"""What runs each kind of job. A handler raises SelectionError for what the caller can put right."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name

from nextpick_server.work.job_kind import Outcome
from nextpick_server.work.kinds import KINDS
from nextpick_worker.data.run import Run


def _handle(handler: str, run: Run) -> Outcome:
    """Imported at its first job: together they take seconds, and a short-lived worker needs few."""
    outcome: Outcome = resolve_name(f"{__package__}.{handler}")(run)
    return outcome


HANDLERS: dict[str, Callable[[Run], Outcome]] = {
    name: partial(_handle, kind.handler) for name, kind in KINDS.items()
}
