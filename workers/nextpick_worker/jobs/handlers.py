"""What runs each kind of job. A handler raises SelectionError for what the caller can put right."""

from collections.abc import Callable

from nextpick_server.jobs.lifecycle import Outcome
from nextpick_worker.embedders.job import run_embedding
from nextpick_worker.maps.job import run_map
from nextpick_worker.predictions import run_prediction, run_review
from nextpick_worker.reports.job import run_report
from nextpick_worker.run import Run
from nextpick_worker.selection import run_selection
from nextpick_worker.similar import run_similar

HANDLERS: dict[str, Callable[[Run], Outcome]] = {
    "select": run_selection,
    "embed": run_embedding,
    "report": run_report,
    "map": run_map,
    "review": run_review,
    "predict": run_prediction,
    "similar": run_similar,
}
