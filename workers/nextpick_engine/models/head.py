"""Each task's built-in head, fitted to some rows of a pool."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from nextpick_engine.errors import SelectionError
from nextpick_engine.models.base import Head, Labelled
from nextpick_engine.models.logistic import LogisticHead
from nextpick_engine.models.ridge import RidgeHead
from nextpick_engine.models.softmax import MOST_LABELS, SoftmaxHead
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_engine.pool import Floats, Rows

__all__ = ["HEADS", "MOST_LABELS", "Classifier", "train_head"]

HEADS: Mapping[str, type[Head]] = {
    "classification": SoftmaxHead,
    "multilabel": LogisticHead,
    "regression": RidgeHead,
}

SomeHead = TypeVar("SomeHead", bound=Head)


def train_head(
    kind: type[SomeHead], space: Space, rows: Rows, labels: NDArray[Any], class_count: int, seed: int = 0
) -> SomeHead:
    """Fit on those rows of the space, or on a sample if there are very many."""
    # Its own stream of draws, so that a selection does not depend on when it first asks for the head.
    rng = np.random.default_rng([seed, 1])
    kept = kind.affordable(labels, class_count, space.width, rng)
    return kind.fit(Labelled(space.take(rows[kept]), labels[kept], class_count, rng, space.monitor))


class Classifier:
    """Selection's head, for callers that hold NumPy arrays.

    `population` is the rows whose mean and spread standardise the embeddings: for selection, all that it
    sees. By default it is the labelled rows.
    """

    def __init__(
        self,
        embeddings: Floats,
        rows: Rows,
        labels: Rows,
        class_count: int,
        *,
        population: Rows | None = None,
        seed: int = 0,
        device: str = "cpu",
        monitor: Monitor | None = None,
    ) -> None:
        if not len(rows):
            raise SelectionError("The built-in head needs at least one label.")
        read = array_reader(embeddings, torch.device(device))
        self._space = Space(read, rows if population is None else population, monitor or Monitor())
        self._head = train_head(SoftmaxHead, self._space, rows, labels, class_count, seed)

    def probabilities(self, rows: Rows) -> Floats:
        """(rows, classes), computed in blocks."""
        return self._space.map(self._head.predict, rows).cpu().numpy()
