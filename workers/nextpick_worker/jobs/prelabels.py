"""The label that goes with each pick for an annotator to correct, where the strategy gives none as good."""

from typing import Any

import numpy as np

from nextpick_engine.models.class_names import nearest_class
from nextpick_engine.models.tasks.parts import places
from nextpick_engine.pool import Pool, Rows
from nextpick_server.work.job_kind import Picked
from nextpick_worker.data import words
from nextpick_worker.data.labels import as_box
from nextpick_worker.data.run import Run

FEW_LABELS = 2
"""For each class. Up to here its name says more than the head has learned."""
SAMPLE = 5000
MOST_BOXES = 300


def add_classes(run: Run, pool: Pool, picks: list[Picked]) -> None:
    if not picks or pool.label_kind != "class":
        return
    rows = np.array([pick.row for pick in picks])
    if better := _from_model(run, pool, rows) or _from_words(run, pool, rows):
        source, classes = better
        for pick, name in zip(picks, classes, strict=True):
            pick.details.update(prediction=name, predicted_by=source)


def _from_model(run: Run, pool: Pool, rows: Rows) -> tuple[str, list[str]] | None:
    """The head has every label, and catches up once it has about one more of each class."""
    if pool.embeddings is None or (found := run.reader.recent_model(lag=len(run.pool.classes))) is None:
        return None
    version, model = found
    return f"model {version}", [label for label, _ in model.predict(pool.embeddings[rows])]


def _from_words(run: Run, pool: Pool, rows: Rows) -> tuple[str, list[str]] | None:
    vectors, classes = pool.embeddings, run.pool.classes
    if vectors is None or pool.labels is None or len(pool.labelled) > FEW_LABELS * len(classes):
        return None
    if (names := words.class_vectors(run)) is None:
        return None
    sample = np.sort(np.random.default_rng(run.job.seed).permutation(pool.candidates)[:SAMPLE])
    guesses = nearest_class(vectors[rows], names, vectors[sample], vectors[pool.labelled], pool.labels)
    return "words", [classes[index] for index in guesses]


def add_callers_boxes(run: Run, pool: Pool, picks: list[Picked]) -> None:
    """Those whose most probable class beats the background, the surest first."""
    if (scored := pool.box_probabilities) is None or "boxes" not in run.reader.layers:
        return
    meta = run.reader.layers["box_probabilities"].meta
    placed = run.reader.copy_of("boxes").ragged(run.pool.row_count)
    if meta["class_epoch"] != run.pool.class_epoch:
        return
    for pick in picks:
        boxes, probabilities = (one.values[places(one, np.array([pick.row]))] for one in (placed, scored))
        best = probabilities.max(1, initial=0)
        kept = np.flatnonzero(best > 1 - probabilities.sum(1))
        proposal = [
            as_box(map(_short, boxes[at]))
            | {"label": meta["classes"][probabilities[at].argmax()], "confidence": _short(best[at])}
            for at in kept[np.argsort(-best[kept], kind="stable")][:MOST_BOXES]
        ]
        pick.details.update(proposal=proposal, predicted_by="caller")


def _short(value: np.floating[Any]) -> float:
    """0.1 in single precision would otherwise read 0.10000000149."""
    return float(str(value))
