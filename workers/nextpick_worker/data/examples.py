"""A pool's embeddings and labels, for the jobs that learn from them outside a selection."""

from dataclasses import dataclass

import torch

from nextpick_engine.errors import SelectionError
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_engine.pool import Floats, Mask, Rows
from nextpick_worker.data.labels import Labels
from nextpick_worker.data.run import Run
from nextpick_worker.data.sharded_embeddings import Passes, load_embeddings


@dataclass(frozen=True)
class Examples:
    run: Run
    labels: Labels
    embeddings: Floats
    embedded: Mask

    def space(self, rows: Rows) -> Space:
        return Space(array_reader(self.embeddings, torch.device(self.run.device)), rows, self.run.monitor)


def load_examples(run: Run, passes: Passes = "none") -> Examples:
    with run.monitor.phase("load"):
        labels, embeddings = run.reader.labels(), load_embeddings(run, passes)
    if embeddings is None:
        raise SelectionError("The pool has no embeddings.")
    return Examples(run, labels, embeddings.values, embeddings.has)
