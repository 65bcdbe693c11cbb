"""Whether a new model falls short of the live version."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nextpick.schemas.reports import METRIC_NAMES, score_text
from nextpick_engine.evaluation.comparison import Comparison, compare
from nextpick_engine.evaluation.scoring import Evaluation
from nextpick_engine.pool import Mask
from nextpick_engine.tasks.base import Answers, Task
from nextpick_server.store.models import StoredModel
from nextpick_worker.jobs.learning.training_labels import TrainingLabels

Compared = dict[str, Comparison | None]
"""Each comparison's key says in words which items it was made on."""


def on_holdout(new: Evaluation, live: Evaluation, was_labelled: Mask, earlier: Answers) -> Compared:
    """A bad import lands in the holdout too, so the labels that were there before it also count alone."""
    ours, theirs, task, weights = new.predicted, live.predicted, new.pool.task, new.sample.weights
    assert ours is not None
    assert theirs is not None
    before = (own[was_labelled] for own in (ours, theirs, earlier[new.sample.rows], weights))
    return {
        "items of the holdout": compare(task, ours, theirs, new.truth, weights),
        "items of the holdout, as they were labelled when the live model was trained": compare(task, *before),
    }


def out_of_fold(task: Task, new: Mapping[int, Any], live: TrainingLabels) -> Compared:
    """Against the labels as the live version had them, so that overwriting them does not hide a loss."""
    both = live.only(np.array([row in new and row in live.out_of_fold for row in live.rows.tolist()], bool))
    ours, theirs = both.predicted_by(new), both.predicted_by(live.out_of_fold)
    found = compare(task, ours, theirs, both.answers, np.ones(len(ours)))
    return {"labels that the live model had, each predicted out of fold": found}


def shortfall(task: Task, compared: Compared, live: StoredModel, *, is_tuned: bool) -> str | None:
    """Later versions are not tuned unless someone asks, so a tuned one yields only to one that is as good."""
    for items, found in compared.items():
        if found is None:
            continue
        loses_tuning = live.tuned is not None and not is_tuned and found.new < found.old
        if found.is_clearly_worse or loses_tuning:
            new, old = (score_text(task.metric, one) for one in (found.new, found.old))
            how = "clearly worse than" if found.is_clearly_worse else "not as good as the tuned"
            return (
                f"It is {how} model {live.version}: its {METRIC_NAMES[task.metric]} is {new} against {old}, "
                f"on the {found.items:,} {items}."
            )
    return None
