"""The part of a pool that the learner holds in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.network import LINKS, Link
from nextpick_engine.models.softmax import stratified_order
from nextpick_engine.numerics.space import Space
from nextpick_engine.pool import Rows

MOST_ITEMS = 20_000
"""Labelled, and as many again unlabelled."""
MOST_VALUES = 2**24
"""Items × (dimensions + classes)."""
LONGEST = 8.0


@dataclass(frozen=True)
class Sample:
    link: Link
    rows: Rows
    """Of the pool. The labelled come first, in an order whose every start has each class."""
    points: Tensor
    targets: Tensor
    """Of the labelled."""
    mean: float
    """Like `deviation`: what standardised the numbers of a regression."""
    deviation: float

    def encode(self, labels: NDArray[Any]) -> Tensor:
        """A one-hot row, a row of zeros and ones, or a standardised number for each label."""
        return _encode(labels, self.link, self.targets.shape[1], self.mean, self.deviation).to(
            self.points.device
        )


def draw_sample(data: TrainingSet, space: Space, rng: np.random.Generator) -> Sample:
    link, labels = LINKS[data.task], data.labels
    given = labels if len(labels) or data.suggestions is None else data.suggestions.labels
    columns, mean, deviation = max(data.class_count, 1), 0.0, 1.0
    if link == "identity":
        columns, mean, deviation = 1, float(np.mean(given)), float(np.std(given)) or 1.0
    elif len(given):
        columns = given.shape[1] if link == "sigmoid" else max(columns, int(given.max()) + 1)
    limit = max(3000, 2 * columns, min(MOST_ITEMS, MOST_VALUES // (space.width + columns)))
    by_class = link == "softmax" and len(labels)
    order = (stratified_order(labels, rng, keep_rare=True) if by_class else rng.permutation(len(labels)))[
        :limit
    ]
    others = rng.permutation(np.setdiff1d(data.population, data.rows))
    if data.suggestions is not None and len(others) > limit:
        # A few suggestions in a large pool would otherwise miss the sample.
        first = np.flatnonzero(np.isin(others, data.suggestions.rows))[: limit // 2]
        others = np.concatenate([others[first], np.delete(others, first)])
    rows = np.concatenate([data.rows[order], np.sort(others[:limit])]).astype(np.int64)
    points = space.take(rows)
    # Otherwise one wild outlier would be the widest axis.
    points /= (torch.linalg.vector_norm(points, dim=1, keepdim=True) / LONGEST).clamp_min(1)
    targets = _encode(labels[order], link, columns, mean, deviation).to(space.device)
    return Sample(link, rows, points, targets, mean, deviation)


def _encode(labels: NDArray[Any], link: Link, columns: int, mean: float, deviation: float) -> Tensor:
    values = labels[:, None] == np.arange(columns) if link == "softmax" else (labels - mean) / deviation
    return torch.tensor(values.reshape(-1, columns), dtype=torch.float32)
