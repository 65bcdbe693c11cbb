"""The `train` job: from a pool's labels to a stored model."""

from typing import cast

import numpy as np

from nextpick_engine.errors import SelectionError
from nextpick_server.store import leaks, pool_columns
from nextpick_server.work.job_kind import Outcome
from nextpick_server.work.training import TRAIN
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.embedding import warn_of_failure
from nextpick_worker.jobs.learning.base import Fitted
from nextpick_worker.jobs.learning.session import Session
from nextpick_worker.jobs.learning.vectors import VectorTrainer


def run_training(run: Run) -> Outcome:
    warn_of_failure(run)
    session = Session(run)
    check_labels(session)
    with run.db.read() as conn:
        columns = pool_columns.described(conn, run.pool)
        run.warnings += map(leaks.warning, leaks.giving_label_away(conn, run.pool, columns))
    model = session.train(session.pool.training)
    if TRAIN.inputs_of(run.job).tune:
        model = cast(Fitted, session.tune(model))
    store = session.storing(model, requested=True)
    about = {name: model.card[name] for name in model.card.keys() & {"method", "tuning"}}
    return Outcome(
        warnings=run.warnings, diagnostics=about, commit=lambda conn, _: about.update(model=store(conn))
    )


def check_labels(session: Session) -> None:
    """Suggestions and the names of classes can stand in for labels."""
    pool, task, trainer = session.pool, session.task, session.trainer
    answers = pool.answers[pool.training]
    if isinstance(trainer, VectorTrainer):
        if session.run.pool.task.label != "class" or trainer.class_vectors is not None:
            return
        answers = np.append(answers, session.suggested[~pool.held_out[session.suggested.rows]].labels)
    seen = task.class_counts(answers)
    if not task.can_learn(answers):
        raise SelectionError(f"A model needs {task.needs} outside the holdout, and the pool has {len(seen)}.")
    if unseen := [name for index, name in enumerate(task.classes) if index not in seen]:
        session.run.warnings.append(
            f"{len(unseen):,} of the classes have no label, such as {unseen[0]!r}. The model lacks them."
        )
