"""The `review` job: the labels that the learner disagrees with, and how often each annotator slips."""

from sqlalchemy import Connection

from nextpick_engine.evaluation import people
from nextpick_engine.evaluation.mislabels import can_be_judged, likely_mislabels
from nextpick_server.store import pools as pool_store
from nextpick_server.work import views
from nextpick_server.work.assessments import may_relabel
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data.run import Run
from nextpick_worker.jobs import assessments
from nextpick_worker.jobs.learning.session import Session


def run_review(run: Run) -> Outcome:
    """The holdout is left alone: correcting only the labels that the model doubts would inflate accuracy."""
    session, names = Session(run), run.pool.classes
    pool = session.pool
    is_single = run.pool.task.label == "class"
    worth_it = pool.can_learn(pool.training) and (
        not is_single or can_be_judged(pool.answers[pool.training]).any()
    )
    model = session.train(pool.training) if worth_it else None
    out_of_fold = model.out_of_fold() if model and is_single else None
    found = [
        {"row": row, "label": names[pool.answers[row]], "suggestion": names[index], "confidence": chance}
        for row, index, chance in (likely_mislabels(*out_of_fold, pool.answers) if out_of_fold else [])
    ]
    assessment = people.assess(pool, model) if pool.labelled.any() else None

    def store(conn: Connection) -> None:
        now = pool_store.get(conn, run.pool.id)
        if assessment is not None:
            # With neither a model nor error rates, nothing speaks for one of two votes.
            informed = model is not None or any(one.error_rate for one in assessment.reliability)
            relabel = informed and may_relabel(conn, now)
            assessments.store(conn, now, run.pool, session.task, assessment, relabel=relabel)

    return views.outcome(run.job, found, also=store)
