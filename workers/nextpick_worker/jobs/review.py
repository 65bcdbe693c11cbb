"""The `review` job: the labels that the learner disagrees with."""

from nextpick_engine.evaluation.mislabels import can_be_judged, likely_mislabels
from nextpick_server.work import views
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.learning.session import Session


def run_review(run: Run) -> Outcome:
    """The holdout is left alone: correcting only the labels that the model doubts would inflate accuracy."""
    session, names = Session(run), run.pool.classes
    pool = session.pool
    worth_it = pool.can_learn(pool.training) and can_be_judged(pool.answers[pool.training]).any()
    out_of_fold = session.train(pool.training).out_of_fold() if worth_it else None
    found = [
        {"row": row, "label": names[pool.answers[row]], "suggestion": names[index], "confidence": chance}
        for row, index, chance in (likely_mislabels(*out_of_fold, pool.answers) if out_of_fold else [])
    ]
    return views.outcome(run.job, found)
