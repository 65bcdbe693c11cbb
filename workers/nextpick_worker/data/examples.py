"""A pool's embeddings and labels, for the jobs that learn from them outside a selection."""

from dataclasses import dataclass

import numpy as np
import torch

from nextpick_engine.errors import SelectionError
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_engine.pool import Floats, Rows
from nextpick_engine.tasks.base import Mask
from nextpick_worker.data import metadata
from nextpick_worker.data.labels import Labels, encode
from nextpick_worker.data.run import Run
from nextpick_worker.data.sharded_embeddings import Passes, load_embeddings


@dataclass(frozen=True)
class Examples:
    run: Run
    labels: Labels
    embeddings: Floats
    embedded: Mask
    answers: Rows
    """For each row its index in the pool's classes, and -1 without a label or in a pool of another task."""

    def within_filter(self) -> Mask:
        """The embedded items that are in the pool and pass its filter."""
        conditions = self.run.pool.settings.model_dump()["filter"] or {}
        columns = self.run.reader.columns(conditions)
        return (
            self.run.reader.present & self.embedded & metadata.passing(columns, conditions, len(self.answers))
        )

    def space(self, rows: Rows) -> Space:
        return Space(array_reader(self.embeddings, torch.device(self.run.device)), rows, self.run.monitor)


def load_examples(run: Run, passes: Passes = "none") -> Examples:
    pool, size = run.pool, run.pool.row_count
    with run.monitor.phase("load"):
        labels, embeddings = run.reader.labels(), load_embeddings(run, passes)
    if embeddings is None:
        raise SelectionError("The pool has no embeddings.")
    answers = np.full(size, -1)
    if pool.task.label == "class":
        answers[list(labels.by_row)] = encode(pool.task.name, list(labels.by_row.values()), pool.classes)
    return Examples(run, labels, embeddings.values, embeddings.has, answers)
