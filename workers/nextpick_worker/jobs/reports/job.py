"""The `report` job."""

import numpy as np
import sqlalchemy as sa

from nextpick_engine.pool import Rows
from nextpick_server.core.sql import bulk_select
from nextpick_server.core.tables import item_states, label_events
from nextpick_server.work import views
from nextpick_server.work.lifecycle import Outcome
from nextpick_worker.data.examples import load_examples
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.mixing import reserved
from nextpick_worker.jobs.reports.assessment import Evidence, assess


def run_report(run: Run) -> Outcome:
    examples, size = load_examples(run), run.pool.row_count
    with run.monitor.phase("load"):
        training, picked = _in_order_of_labelling(run, examples.training)
        evidence = Evidence(
            embeddings=examples.embeddings,
            classes=run.pool.classes,
            answers=examples.answers,
            training=training,
            given=int(np.append(picked, True).argmax()),
            population=examples.within_filter(),
            retired=np.isin(np.arange(size), examples.labels.retired),
            holdout=reserved(run, examples.labels),
            control=examples.labels.mask(size, "control"),
            seed=run.pool.settings.seed,
        )
    with run.monitor.phase("train"):
        report = assess(evidence, run.monitor, run.device)
    if not run.pool.settings.holdout_share and not report.holdout.labelled:
        report.warnings.append("Accuracy is measured only on a random holdout: set the pool's holdout_share.")
    return views.outcome(run.job, report.model_dump())


def _in_order_of_labelling(run: Run, rows: Rows) -> tuple[Rows, np.ndarray]:
    """By each item's first label, which no correction or renaming moves; and whether a job picked it."""
    event, state = label_events.c, item_states.c
    query = (
        sa.select(state.key, state.origin.is_not(None))
        .where(run.pool.owns(state.key))
        .order_by(sa.select(sa.func.min(event.since)).where(event.key == state.key).scalar_subquery())
    )
    with run.db.read() as conn:
        keys, picked = np.array(bulk_select(conn, query), np.int64).reshape(-1, 2).T
    wanted = np.isin(keys - run.pool.first_key, rows)
    return keys[wanted] - run.pool.first_key, picked[wanted] > 0
