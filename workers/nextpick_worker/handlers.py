"""What runs each kind of job. A handler raises SelectionError for what the caller can put right."""

from collections.abc import Callable

from nextpick_server.jobs.lifecycle import Outcome
from nextpick_worker.embedders.job import run_embedding
from nextpick_worker.run import Run
from nextpick_worker.selection import run_selection

HANDLERS: dict[str, Callable[[Run], Outcome]] = {
    "select": run_selection,
    "embed": run_embedding,
}
