"""What a task reads, and what it tells the strategies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextpick_engine.catalog.base import Aggregate
from nextpick_engine.errors import MissingInput
from nextpick_engine.models.softmax import SoftmaxHead, affordable
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import block_rows, map_blocks
from nextpick_engine.numerics.space import Space, composed, subsample
from nextpick_engine.numerics.storage import Reader, array_reader, resident_reader
from nextpick_engine.pool import Pool, Rows

Measure = Literal["margin", "entropy", "least-confidence"]


def uncertainty(probabilities: Tensor, measure: Measure) -> Tensor:
    """Over the last axis: 1 − (p₁ − p₂), −Σ p ln p, or 1 − p₁."""
    if measure == "entropy":
        return -(probabilities * probabilities.clamp_min(1e-30).log()).sum(-1).clamp_max(0)
    if measure == "least-confidence" or probabilities.shape[-1] == 1:
        return (1 - probabilities.amax(-1)).clamp_min(0)
    first, second = probabilities.topk(2).values.unbind(-1)
    return (1 - first + second).clamp_min(0)


@dataclass
class Items:
    """A pool as it is read on one device."""

    pool: Pool
    device: torch.device
    monitor: Monitor
    seed: int = 0
    aggregate: Aggregate | None = None
    memory_bytes: int | None = None
    """The most that a copy of the embeddings may take on a GPU. By default, half of its memory."""

    @cached_property
    def row_count(self) -> int:
        pool = self.pool
        return 1 + max(int(rows[-1]) for rows in (pool.candidates, pool.labelled, pool.pending) if len(rows))

    @cached_property
    def typical_rows(self) -> Rows:
        """An even sample of the pool, which gives each space its centre and scale."""
        return subsample(np.concatenate([self.pool.candidates, self.pool.labelled, self.pool.pending]))

    @cached_property
    def space(self) -> Space:
        """The space of the embeddings, which the pool must have."""
        embeddings, device, room = self.pool.embeddings, self.device, self.memory_bytes
        assert embeddings is not None
        if device.type != "cuda":
            return Space(array_reader(embeddings, device), self.typical_rows, self.monitor)
        if room is None:
            room = torch.cuda.get_device_properties(device).total_memory // 2
        read = resident_reader(embeddings, self.pool.embeddings_key, device, room, self.monitor)
        return Space(read, self.typical_rows, self.monitor)

    def training_labels(self, missing: str) -> NDArray[Any]:
        """Raises `MissingInput`, in a sentence that `missing` opens, where no head can be trained."""
        if self.pool.embeddings is None:
            raise MissingInput(f"{missing}, and no embeddings to train the built-in head on")
        if self.pool.labels is None or not len(self.pool.labelled):
            raise MissingInput(f"{missing}, and no labels to train the built-in head on")
        return self.pool.labels

    @cached_property
    def softmax_head(self) -> SoftmaxHead:
        """Trained on a sample of the labels if there are very many."""
        pool = self.pool
        assert pool.labels is not None
        # Its own stream of draws, so that a selection does not depend on when it first asks for the head.
        rng = np.random.default_rng([self.seed, 1])
        with self.monitor.phase("train"):
            kept = affordable(pool.labels, pool.class_count, self.space.width, rng)
            points = self.space.take(pool.labelled[kept])
            return SoftmaxHead.fit(points, pool.labels[kept], pool.class_count, rng, self.monitor)

    def map(self, compute: Reader, rows: Rows, width: int | None = None) -> Tensor:
        """Join `compute(some rows)` over blocks. A row takes `width` numbers, or else one for each class."""
        size = block_rows(self.device, width or self.pool.class_count)
        return map_blocks(lambda block: compute(rows[block]), len(rows), size, self.monitor)


@dataclass(frozen=True)
class Predictions:
    """The model's view of the items."""

    items: Items
    read: Reader
    """The model's outputs for one block of rows."""
    uncertainty_of: Callable[..., Tensor]
    """From such outputs and a `measure`. It is finite and not negative."""
    head: Callable[[Tensor], Tensor] | None = None
    """The same outputs from points of the embeddings' space. None if they are the caller's."""

    def map(self, compute: Callable[[Tensor], Tensor], rows: Rows) -> Tensor:
        """`compute(outputs)` for any number of rows. Other workers can share in a head's pass."""
        if self.head is not None and self.items.space.is_split:
            return self.items.space.map(composed(self.head, compute), rows)
        return self.items.map(lambda block: compute(self.read(block)), rows)

    def uncertainty(self, rows: Rows, measure: Measure) -> Tensor:
        return self.map(partial(self.uncertainty_of, measure=measure), rows)
