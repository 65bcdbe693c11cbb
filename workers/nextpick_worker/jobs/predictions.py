"""The `predict` and `review` jobs: what a model makes of the unlabelled items, and of the labels."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from torch import Tensor

from nextpick_engine.errors import SelectionError
from nextpick_engine.models.learner.model import CPU
from nextpick_engine.numerics.storage import Pass, array_reader, run_pass
from nextpick_engine.pool import Floats, Rows
from nextpick_server.api.exports.predictions import pack
from nextpick_server.work import views
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data import words
from nextpick_worker.data.examples import Examples, load_examples
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.training import train_model
from nextpick_worker.models.scores import StoredModel, likeliest

FOLDS = 5
FEWEST_OF_A_CLASS = 5
"""With fewer labels of its class, a head's doubt of a label says more about the head."""
LEAST_DOUBT = 0.5
MOST_DOUBTS = 10_000
_ROWS_AT_ONCE = 2048


def run_prediction(run: Run) -> Outcome:
    examples, size = load_examples(run, "short"), run.pool.row_count
    rows = np.flatnonzero(run.reader.present & examples.embedded & (examples.answers < 0))
    classes, confidences, training = np.full(size, -1), np.zeros(size, np.float32), examples.training
    name, names, probabilities = _better_than_head(examples) or ("head", run.pool.classes, None)
    if probabilities is not None:
        read, work = (
            array_reader(examples.embeddings, CPU),
            Pass(partial(likeliest, probabilities), _ROWS_AT_ONCE),
        )
        classes[rows], confidences[rows] = run_pass(read, work, rows, run.monitor).cpu().numpy().T
    elif len(np.unique(examples.answers[training])) > 1:
        classes[rows], confidences[rows] = examples.head(training).likeliest(rows).T
    output = {"job": run.job.seq, "model": name, "classes": names}
    return views.outcome(run.job, output, artifact=pack(classes, confidences))


def _better_than_head(examples: Examples) -> tuple[str, list[str], Callable[[Tensor], Tensor]] | None:
    """Its name, its classes and its probabilities for vectors."""
    run, classes = examples.run, examples.run.pool.classes
    if stored := run.reader.recent_model(lag=0):
        version, model = stored
        return (
            f"model {version}",
            model.card.classes,
            StoredModel(model.content, model.card.model_dump_json()).outputs,
        )
    few = len(examples.training) <= FEWEST_OF_A_CLASS * len(classes)
    if len(run.reader.suggestions()) or (few and words.class_vectors(run) is not None):
        # Suggestions may all be of one class.
        with suppress(SelectionError):
            return "warm_start", classes, train_model(examples).model.outputs
    return None


def run_review(run: Run) -> Outcome:
    """The holdout is left alone: correcting only its labels that the head doubts would inflate accuracy."""
    examples, names = load_examples(run), run.pool.classes
    found = [
        {"row": row, "label": names[examples.answers[row]], "suggestion": names[index], "confidence": chance}
        for row, index, chance in likely_mislabels(examples.training, examples.answers, examples.predict)
    ]
    return views.outcome(run.job, found)


def likely_mislabels(
    rows: Rows, answers: Rows, predict: Callable[[Rows, Rows], tuple[Rows, Floats, Floats]]
) -> list[tuple[int, int, float]]:
    """Rows with the class and confidence of a head that never saw their label, most doubted first."""
    labels = answers[rows]
    judged = np.bincount(labels)[labels] >= FEWEST_OF_A_CLASS
    if not judged.any():
        return []
    # Dealt out class by class, so that each head sees most of every class.
    folds = np.argsort(np.argsort(labels, kind="stable")) % FOLDS
    best, confidence, own = np.zeros(len(rows), np.int64), np.zeros(len(rows)), np.zeros(len(rows))
    for fold in range(FOLDS):
        held = folds == fold
        best[held], confidence[held], own[held] = predict(rows[~held], rows[held])
    doubt = np.where(judged, confidence - own, 0)
    order = np.argsort(-doubt, kind="stable")[: min(MOST_DOUBTS, int((doubt >= LEAST_DOUBT).sum()))]
    return list(
        zip(rows[order].tolist(), best[order].tolist(), confidence[order].round(4).tolist(), strict=True)
    )
