"""The class that goes with each pick, where something knows better than the strategy's head."""

from dataclasses import replace

import numpy as np

from nextpick_engine.models.class_names import nearest_class
from nextpick_engine.pool import Pool, Rows
from nextpick_server.work.job_kind import Picked
from nextpick_worker.data import words
from nextpick_worker.data.run import Run

FEW_LABELS = 2
"""For each class. Up to here its name says more than the head has learned."""
SAMPLE = 5000


def with_prelabels(run: Run, pool: Pool, picks: list[Picked]) -> list[Picked]:
    if not picks or run.pool.task.label != "class":
        return picks
    rows = np.array([pick.row for pick in picks])
    better = _from_model(run, pool, rows) or _from_words(run, pool, rows)
    if better is None:
        return picks
    source, classes = better
    return [
        replace(pick, details=pick.details | {"prediction": name, "predicted_by": source})
        for pick, name in zip(picks, classes, strict=True)
    ]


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
