"""Everything that a strategy reads. Nothing is computed before it is asked for."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.batch import BatchBuilder
from nextpick_engine.catalog.base import Params, SpaceName
from nextpick_engine.constraints import constraints_of
from nextpick_engine.errors import MissingInput
from nextpick_engine.models.features import Features
from nextpick_engine.models.softmax import SoftmaxHead
from nextpick_engine.models.tasks.base import Items, Measure, Predictions
from nextpick_engine.models.tasks.whole_items import trained_head
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import block_rows, map_blocks
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import Reader
from nextpick_engine.pool import Pool, Rows
from nextpick_engine.ranking import Notes


class Context:
    def __init__(
        self,
        pool: Pool,
        params: Params,
        batch_size: int,
        seed: int,
        device: torch.device,
        monitor: Monitor,
        memory_bytes: int | None,
    ) -> None:
        self.pool = pool
        self.params = params
        self.device = device
        self.monitor = monitor
        self.candidates = pool.candidates
        """Rows that may still be picked. Fewer than the pool's when a strategy runs again."""
        self.rng = np.random.default_rng(seed % 2**64)
        """Draws the same on every device."""
        self.generator = torch.Generator(device).manual_seed(seed % 2**64)
        self.items = Items(pool, device, monitor, seed % 2**64, params.aggregate, memory_bytes)
        self.row_count = self.items.row_count
        notes = Notes()
        self.warnings, self.diagnostics = notes.warnings, notes.diagnostics
        self.warn, self.report_sample = notes.warn, notes.report_sample
        self._features = Features(self.items, self.rng, notes)
        constraints = constraints_of(self.items, params, self.space, self.predicted_classes, self.warn)
        self.batch = BatchBuilder(min(batch_size, len(pool.candidates)), constraints, device, monitor)

    @property
    def covered(self) -> Rows:
        """Rows that need no further label nearby: labelled, pending, or picked so far."""
        return np.concatenate([self.pool.labelled, self.pool.pending, self.batch.rows])

    def sample(self, rows: Rows, count: int, name: str | None = "candidates") -> Rows:
        """At most `count` of the rows, sorted. The job reports the sample under `name`, if any."""
        if len(rows) <= count:
            return rows
        if name is not None:
            self.report_sample(name, count, len(rows))
        return np.sort(self.rng.choice(rows, count, replace=False, shuffle=False))

    def space(self, name: SpaceName = "embedding") -> Space:
        """That space, or with a warning the other kind. Raises `MissingInput` if the pool has neither."""
        return self._features.space(name)

    @property
    def head(self) -> SoftmaxHead | None:
        """The classifier on `space()`; None without embeddings and labels of two classes."""
        return trained_head(self.items)

    @property
    def predictions(self) -> Predictions | None:
        found = self._features.predictions
        return None if isinstance(found, MissingInput) else found

    def require_predictions(self) -> Predictions:
        found = self._features.predictions
        if isinstance(found, MissingInput):
            raise found
        return found

    def uncertainty(self, rows: Rows, measure: Measure = "margin") -> Tensor:
        """Raises `MissingInput` where `predictions` is None."""
        found = self.require_predictions()
        if found.of_points is not None and self.items.space.is_split:
            return self.items.space.map(partial(found.of_points, measure), rows)
        return self.map(lambda block: found.uncertainty(block, measure), rows)

    def probabilities(self, rows: Rows) -> Tensor:
        """Raises `MissingInput` where there are none."""
        return self.map(self._features.probability_reader(), rows)

    def predicted_classes(self, rows: Rows) -> Rows:
        read = self._features.probability_reader()
        if self.require_predictions().source == "head" and self.items.space.is_split and (head := self.head):
            return self.items.space.map(head.top_class, rows)[:, 0].long().cpu().numpy()
        return self.map(lambda block: read(block).argmax(1), rows).cpu().numpy()

    def map(self, compute: Reader, rows: Rows) -> Tensor:
        """Join `compute(some rows)` over blocks of the rows."""
        size = block_rows(self.device, self.pool.class_count)
        return map_blocks(lambda block: compute(rows[block]), len(rows), size, self.monitor)
