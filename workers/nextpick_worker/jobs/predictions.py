"""The `predict` job: what the live model makes of the unlabelled items, and of those that measure it."""

from typing import Any

import numpy as np

from nextpick_engine.errors import SelectionError
from nextpick_engine.evaluation.scoring import evaluate, is_trickle
from nextpick_server.store.predictions import pack
from nextpick_server.work import views
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.learning.session import Session
from nextpick_worker.jobs.training import check_labels


def run_prediction(run: Run) -> Outcome:
    session, size = Session(run, "short"), run.pool.row_count
    pool, classes, chances = session.pool, np.full(size, -1), np.ones(size)
    output: dict[str, Any] = {"job": run.job.seq, "model": "none", "classes": run.pool.classes}
    try:
        check_labels(session)
        found, store = session.answering(evaluate(pool, all_labels=not is_trickle(pool)))
    except SelectionError:
        # With nothing to learn from, the export has its items all the same.
        return views.outcome(run.job, output, artifact=pack(classes, 1 - chances))
    if len(rows := np.flatnonzero(run.reader.present & pool.embedded & ~pool.labelled)):
        classes[rows], chances[rows] = pool.task.predict(found.model, rows)
    if found.predicted is not None:
        classes[found.sample.rows] = found.predicted
    artifact = pack(classes, 1 - chances)
    return views.outcome(
        run.job, output, artifact, also=lambda conn: output.update(model=f"model {store(conn)}")
    )
