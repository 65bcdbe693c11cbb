"""The part of a pool that the learner holds in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextpick_engine.models.cross_validation import Targets
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.network import LINKS, Link
from nextpick_engine.models.softmax import stratified_order
from nextpick_engine.numerics.space import Space
from nextpick_engine.pool import Rows

MOST_ITEMS = 20_000
"""Labelled, and as many again for the graph."""
MOST_VALUES = 2**24
"""Items × (dimensions + classes)."""
LONGEST = 8.0
LEAST_WEIGHT = 1e-3


@dataclass(frozen=True)
class Sample:
    link: Link
    rows: Rows
    """Of the pool. The labelled come first, in an order whose every start has each class."""
    points: Tensor
    targets: Targets
    """The labels of the first points."""
    base: Rows
    """Positions of the points that the graph is built on. They stay the same as labels are added."""
    mean: float
    """Like `deviation`: what standardised the numbers of a regression."""
    deviation: float

    def encode(self, labels: NDArray[Any]) -> Tensor:
        """A one-hot row, a row of zeros and ones, or a standardised number for each label."""
        return _encode(labels, self.link, self.targets.values.shape[1], self.mean, self.deviation).to(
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
    labelled = data.rows[order]
    base = _base_rows(data, np.union1d(np.setdiff1d(data.population, data.rows), labelled), limit)
    rows = np.concatenate([labelled, np.setdiff1d(base, labelled)]).astype(np.int64)
    points = space.take(rows)
    # Otherwise one wild outlier would be the widest axis.
    points /= (torch.linalg.vector_norm(points, dim=1, keepdim=True) / LONGEST).clamp_min(1)
    weights = np.ones(len(order)) if data.weights is None else np.maximum(data.weights[order], LEAST_WEIGHT)
    groups = order if data.groups is None else data.groups[order]
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    targets = Targets(
        _encode(labels[order], link, columns, mean, deviation).to(space.device),
        torch.tensor(weights, dtype=torch.float32, device=space.device),
        firsts[groups],
    )
    by_row = np.argsort(rows)
    return Sample(link, rows, points, targets, by_row[np.isin(rows[by_row], base)], mean, deviation)


def _base_rows(data: TrainingSet, rows: Rows, limit: int) -> Rows:
    if len(rows) <= limit:
        return rows
    # Not the job's seed: the next fit should find the same graph.
    rows = np.random.default_rng(0).permutation(rows)
    if data.suggestions is not None:
        # A few suggestions in a large pool would otherwise miss the sample.
        first = np.flatnonzero(np.isin(rows, data.suggestions.rows))[: limit // 2]
        rows = np.concatenate([rows[first], np.delete(rows, first)])
    return rows[:limit]


def _encode(labels: NDArray[Any], link: Link, columns: int, mean: float, deviation: float) -> Tensor:
    values = labels[:, None] == np.arange(columns) if link == "softmax" else (labels - mean) / deviation
    return torch.tensor(values.reshape(-1, columns), dtype=torch.float32)
