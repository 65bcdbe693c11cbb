"""The figures on a model's card."""

from typing import Any

import numpy as np

from nextpick_engine.evaluation.abstention import thresholds
from nextpick_engine.evaluation.holdout import FEWEST_ITEMS
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.evaluation.scoring import Evaluation, score
from nextpick_engine.pool import Numbers
from nextpick_engine.tasks.base import Answers, Task
from nextpick_worker.jobs.learning.training_labels import TrainingLabels


def from_folds(pool: PoolState, labels: TrainingLabels) -> dict[str, Any]:
    """On the training labels, which are no random sample if a strategy picked them."""
    task, estimate, error = pool.task, None, {}
    known = labels.only(np.array([row in labels.out_of_fold for row in labels.rows.tolist()], bool))
    if len(known.rows) >= FEWEST_ITEMS // 2:
        known = known.only(np.unique(pool.copies[known.rows], return_index=True)[1])
        predicted = known.predicted_by(labels.out_of_fold)
        pairs = predicted, known.answers, np.ones(len(predicted))
        estimate, error = score(task, *pairs), _error(task, *pairs)
    return error | {
        "metric": task.metric,
        "cross_validated": estimate and estimate.model_dump(),
        "accuracy": estimate and estimate.value,
        "accuracy_interval": None,
        "measured_by": estimate and "cross_validation",
    }


def on_holdout(found: Evaluation) -> dict[str, Any]:
    """Empty while the holdout is too small."""
    if found.predictions is None or (accuracy := found.accuracy) is None:
        return {}
    task, weights = found.pool.task, found.sample.weights
    predicted, chances = found.predictions
    correct = task.is_correct(predicted, found.truth)
    return _error(task, predicted, found.truth, weights) | {
        "metric": task.metric,
        "accuracy": accuracy.value,
        "accuracy_interval": [accuracy.low, accuracy.high],
        "holdout_labels": len(found.truth),
        "measured_by": "holdout",
        "thresholds": [] if task.metric == "r_squared" else thresholds(1 - chances, correct, weights),
    }


def _error(task: Task, predicted: Answers, truth: Answers, weights: Numbers) -> dict[str, float | None]:
    mean = np.average(task.losses(predicted, truth, weights)[0], weights=weights)
    return {"root_mean_squared_error": float(mean**0.5) if task.metric == "r_squared" else None}
