"""What runs each kind of job. A handler raises SelectionError for what the caller can put right."""

from collections.abc import Callable

from nextpick_server.work.lifecycle import Outcome
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.embedding import run_embedding
from nextpick_worker.jobs.maps.job import run_map
from nextpick_worker.jobs.predictions import run_prediction, run_review
from nextpick_worker.jobs.reports.job import run_report
from nextpick_worker.jobs.selection import run_selection
from nextpick_worker.jobs.similar import run_similar

HANDLERS: dict[str, Callable[[Run], Outcome]] = {
    "select": run_selection,
    "embed": run_embedding,
    "report": run_report,
    "map": run_map,
    "review": run_review,
    "predict": run_prediction,
    "similar": run_similar,
}
