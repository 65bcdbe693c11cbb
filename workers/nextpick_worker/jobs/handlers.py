"""What runs each kind of job. A handler raises SelectionError for what the caller can put right."""

from collections.abc import Callable
from pkgutil import resolve_name

from nextpick_server.work.job_kind import Outcome
from nextpick_server.work.kinds import KINDS
from nextpick_worker.data.run import Run

HANDLERS: dict[str, Callable[[Run], Outcome]] = {
    name: resolve_name(f"{__package__}.{kind.handler}") for name, kind in KINDS.items()
}
