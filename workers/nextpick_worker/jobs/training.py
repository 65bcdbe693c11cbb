"""The `train` job: from a pool's labels to a stored model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection

from nextpick.formats.encoding import Encoding
from nextpick.inference import Card
from nextpick_engine.errors import SelectionError
from nextpick_engine.models.learner.inputs import Suggestions, TrainingSet
from nextpick_engine.models.learner.model import TrainedModel
from nextpick_engine.models.learner.training import fit
from nextpick_engine.pool import Floats, Rows
from nextpick_server.store import models
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data import words
from nextpick_worker.data.examples import Examples, load_examples
from nextpick_worker.data.labels import encode
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.embedding import warn_of_failure
from nextpick_worker.jobs.heads.span_model import train_span_model
from nextpick_worker.jobs.mixing import reserved
from nextpick_worker.jobs.reports.assessment import check_holdout
from nextpick_worker.jobs.reports.intervals import proportion
from nextpick_worker.models.onnx_file import to_onnx

FEWEST_HELD_OUT = 10
FEWEST_HOLDOUT = 20
"""A smaller holdout says less than cross-validation does."""


@dataclass(frozen=True)
class Trained:
    examples: Examples
    model: TrainedModel
    card: dict[str, Any]
    onnx: bytes

    def probabilities(self, rows: Rows) -> Floats:
        return self.model.predict(self.examples.embeddings, rows, self.examples.run.monitor)

    def store(self, conn: Connection) -> int:
        """In the job's commit. Gives the version."""
        run = self.examples.run
        return models.add(conn, run.pool, run.reader.layers["embedding"].id, self.card, self.onnx)


def run_training(run: Run) -> Outcome:
    warn_of_failure(run)
    if run.pool.task.label == "spans":
        card, onnx = train_span_model(run)
    else:
        trained = train_model(load_examples(run))
        card, onnx = trained.card, trained.onnx
    diagnostics = {"method": card["method"]}

    def store(conn: Connection, _: PoolRecord) -> None:
        diagnostics["model"] = models.add(conn, run.pool, run.reader.layers["embedding"].id, card, onnx)

    return Outcome(warnings=run.warnings, diagnostics=diagnostics, commit=store)


def train_model(examples: Examples, rows: Rows | None = None) -> Trained:
    """On the labels of `rows`, by default all but the holdout's."""
    run = examples.run
    pool, meta, labels = run.pool, run.reader.layers["embedding"].meta, examples.labels
    labelled = labels.mask(pool.row_count) & examples.embedded
    holdout = labelled & labels.mask(pool.row_count, "holdout")
    rows = np.flatnonzero(labelled & ~holdout) if rows is None else rows
    targets = encode(pool.task.name, [labels.by_row[row] for row in rows.tolist()], pool.classes)
    if targets is None:
        raise SelectionError(f"No model can be trained for a {pool.task.name} pool.")
    unseen = labelled.copy()
    unseen[rows] = False
    table, names = Encoding.of_space(meta), words.class_vectors(run)
    suggested = run.reader.suggestions()
    # Those on labelled items tell the learner how far to trust the rest.
    suggested = suggested[(examples.embedded & ~reserved(run, labels) & ~unseen)[suggested.rows]]
    if names is None and pool.task.label == "class":
        _check_classes(run, np.concatenate([targets, suggested.labels]))
    data = TrainingSet(
        embeddings=examples.embeddings,
        # The holdout stands for items that the model has never seen, not even without their labels.
        population=np.flatnonzero(run.reader.present & examples.embedded & ~unseen),
        rows=rows,
        labels=targets,
        task=pool.task.name,
        class_count=len(pool.classes),
        class_vectors=names,
        suggestions=Suggestions(suggested.rows, suggested.labels, suggested.confidences)
        if len(suggested)
        else None,
        tabular=table is not None,
    )
    with run.monitor.phase("train"):
        model = fit(data, seed=run.job.seed, device=run.device, monitor=run.monitor)
    card = Card(
        task=pool.task.name,
        classes=pool.classes,
        dimension=model.dimension,
        table=table and table.to_json(),
    )
    about = {
        "embedder": meta.get("embedder"),
        "embedding_space": meta.get("space"),
        "labels": len(rows),
        "suggestions": len(suggested),
        "method": model.method,
    }
    figures = _figures(model, examples, np.flatnonzero(holdout & unseen))
    return Trained(examples, model, card.model_dump() | about | figures, to_onnx(model))


def _check_classes(run: Run, targets: Rows) -> None:
    seen = set(targets.tolist())
    if len(seen) < 2:
        raise SelectionError(
            f"A model needs labels of at least two classes outside the holdout, and the pool has {len(seen)}."
        )
    if unseen := [name for index, name in enumerate(run.pool.classes) if index not in seen]:
        run.warnings.append(
            f"{len(unseen):,} of the classes have no label, such as {unseen[0]!r}. The model lacks them."
        )


def _figures(model: TrainedModel, examples: Examples, tested: Rows) -> dict[str, Any]:
    figures = dict.fromkeys(["accuracy", "accuracy_interval", "root_mean_squared_error", "measured_by"])
    if len(tested) >= FEWEST_HOLDOUT and not _came_too_late(examples, len(tested)):
        predicted = model.predict(examples.embeddings, tested)
        return figures | _scored(examples, tested, predicted) | {"measured_by": "holdout"}
    if model.out_of_fold is None or len(model.out_of_fold[0]) < FEWEST_HELD_OUT:
        return figures
    found = _scored(examples, *model.out_of_fold)
    return figures | found | {"accuracy_interval": None, "measured_by": "cross_validation"}


def _came_too_late(examples: Examples, size: int) -> bool:
    """Whether the holdout was drawn from what earlier labels had left over, which may be the easy items."""
    run, labels, rows = examples.run, examples.labels, np.arange(examples.run.pool.row_count)
    population, retired = examples.within_filter(), np.isin(rows, labels.retired)
    found = check_holdout(
        run.pool.settings.seed, population, labels.mask(len(rows)), retired, reserved(run, labels), size
    )
    return not found.representative and found.missed > found.waiting


def _scored(examples: Examples, rows: Rows, predicted: Floats) -> dict[str, Any]:
    pool = examples.run.pool
    truth = encode(pool.task.name, [examples.labels.by_row[row] for row in rows.tolist()], pool.classes)
    assert truth is not None
    if pool.task.label == "number":
        return {"root_mean_squared_error": float(np.sqrt(np.mean((predicted[:, 0] - truth) ** 2)))}
    if pool.task.label == "classes":
        chosen = predicted > 0.5
        total = int(chosen.sum() + truth.sum())
        return {"accuracy": 2 * int((chosen & truth).sum()) / total if total else None}
    share = proportion(predicted.argmax(1) == truth)
    assert share is not None
    return {"accuracy": share.value, "accuracy_interval": [share.low, share.high]}
