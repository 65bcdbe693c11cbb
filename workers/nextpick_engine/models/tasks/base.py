"""What a task reads, and what it tells the strategies."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextpick_engine.catalog.base import Aggregate
from nextpick_engine.errors import MissingInput
from nextpick_engine.models.head import SomeHead, train_head
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space, subsample
from nextpick_engine.numerics.storage import Reader, array_reader, memoised, resident_reader
from nextpick_engine.pool import Pool, Rows

Measure = Literal["margin", "entropy", "least-confidence"]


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
    _heads: dict[type, Any] = field(default_factory=dict, init=False)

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
        """Of the embeddings, which the pool must have."""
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

    def head(self, kind: type[SomeHead]) -> SomeHead:
        """Trained at the first call."""
        pool = self.pool
        assert pool.labels is not None
        if kind not in self._heads:
            with self.monitor.phase("train"):
                self._heads[kind] = train_head(
                    kind, self.space, pool.labelled, pool.labels, pool.class_count, self.seed
                )
        head: SomeHead = self._heads[kind]
        return head

    def reader(self, compute: Callable[[Tensor], Tensor], width: int) -> Reader:
        """Reads `compute(the rows' points)`, and remembers it."""
        return memoised(lambda rows: self.space.map(compute, rows), self.row_count, width, self.device)


@dataclass(frozen=True)
class Predictions:
    """The model's view of the items. Each function is called with one block of rows at a time."""

    source: Literal["caller", "head"]
    uncertainty: Callable[[Rows, Measure], Tensor]
    """Finite and not negative; higher is less certain."""
    probabilities: Reader | None = None
    """(rows, classes), where the task has one such vector for an item."""
    of_points: Callable[[Measure, Tensor], Tensor] | None = None
    """`uncertainty` from points of the embeddings' space, for a pass that other workers share in."""
