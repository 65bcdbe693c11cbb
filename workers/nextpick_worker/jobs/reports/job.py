"""The `report` job."""

import numpy as np

from nextpick_server.work import views
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data import goal_state
from nextpick_worker.data.examples import load_examples
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.mixing import reserved
from nextpick_worker.jobs.reports.assessment import Evidence, assess
from nextpick_worker.jobs.reports.sources import assess_sources


def run_report(run: Run) -> Outcome:
    examples, size = load_examples(run), run.pool.row_count
    with run.monitor.phase("load"):
        training, picked = run.reader.in_order_of_labelling(examples.training)
        population, retired = examples.within_filter(), np.isin(np.arange(size), examples.labels.retired)
        due = run.reader.present & ~retired & (examples.answers < 0)
        evidence = Evidence(
            embeddings=examples.embeddings,
            classes=run.pool.classes,
            answers=examples.answers,
            training=training,
            given=int(np.append(picked, True).argmax()),
            population=population,
            retired=retired,
            holdout=reserved(run, examples.labels),
            control=examples.labels.mask(size, "control"),
            seed=run.pool.settings.seed,
            unfinished=int(run.reader.present[run.reader.unfinished()].sum()),
            out_of_reach=int((due & ~population).sum()),
            other_work="The pool's goal is not reached yet." if goal_state.is_open(run) else None,
        )
    with run.monitor.phase("train"):
        report = assess(evidence, run.monitor, run.device)
    if not run.pool.settings.holdout_in_effect and not report.holdout.labelled:
        report.warnings.append("Accuracy is measured only on a random holdout: set the pool's holdout_share.")
    report.sources = assess_sources(run.reader.suggestions(), examples.answers, evidence.holdout)
    return views.outcome(run.job, report.model_dump())
