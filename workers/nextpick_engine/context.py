"""Everything that a strategy reads. Nothing is computed before it is asked for, or twice."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.batch import BatchBuilder
from nextpick_engine.catalog.base import Params, SpaceName
from nextpick_engine.constraints import constraints_of
from nextpick_engine.errors import MissingInput
from nextpick_engine.models.tasks import PREDICTORS
from nextpick_engine.models.tasks.base import Items, Measure, Predictions
from nextpick_engine.models.tasks.parts import pooled_embeddings
from nextpick_engine.numerics.pca import principal_axes
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import Reader, memoised
from nextpick_engine.pool import Rows

COMPONENTS_WITHOUT_CLASSES = 10


class Context:
    def __init__(self, items: Items, params: Params, batch_size: int) -> None:
        pool, device, monitor = items.pool, items.device, items.monitor
        self.pool, self.device, self.monitor = pool, device, monitor
        self.items, self.params = items, params
        self.candidates = pool.candidates
        """Rows that may still be picked. Fewer than the pool's when a strategy runs again."""
        self.rng = np.random.default_rng(items.seed)
        """Draws the same on every device."""
        self.generator = torch.Generator(device).manual_seed(items.seed)
        self.warnings: list[str] = []
        self.diagnostics: dict[str, Any] = {"probabilities": "none"}
        self._spaces: dict[SpaceName, Space] = {}
        constraints = constraints_of(self.items, params, self.space, self.predicted_classes, self.warn)
        self.batch = BatchBuilder(min(batch_size, len(pool.candidates)), constraints, device, monitor)

    @property
    def covered(self) -> Rows:
        """Rows that need no further label nearby: labelled, pending, or picked so far."""
        return np.concatenate([self.pool.labelled, self.pool.pending, self.batch.rows])

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    def report_sample(self, name: str, used: int, available: int) -> None:
        samples = self.diagnostics.setdefault("sample", {})
        if name not in samples:
            samples[name] = {"used": used, "of": available}
            self.warn(f"The strategy worked on a sample of {used:,} of the {available:,} {name}.")

    def sample(self, rows: Rows, count: int, name: str | None = "candidates") -> Rows:
        """At most `count` of the rows, sorted. The job reports the sample under `name`, if any."""
        if len(rows) <= count:
            return rows
        if name is not None:
            self.report_sample(name, count, len(rows))
        return np.sort(self.rng.choice(rows, count, replace=False, shuffle=False))

    def space(self, name: SpaceName = "embedding") -> Space:
        """That space, or with a warning the other kind. Raises `MissingInput` if the pool has neither."""
        if name not in self._spaces:
            self._spaces[name] = self._build_space(name)
        return self._spaces[name]

    def has_predictions(self, otherwise: str | None = None) -> bool:
        """If not, it warns of the cause, and that the strategy did what `otherwise` says."""
        if isinstance(self._predictions, MissingInput) and otherwise:
            self.warn(f"{self._predictions}, so {otherwise}.")
        return not isinstance(self._predictions, MissingInput)

    @property
    def predictions(self) -> Predictions:
        """Like all that reads them, it raises `MissingInput` where there are none."""
        if isinstance(self._predictions, MissingInput):
            raise self._predictions
        return self._predictions

    def uncertainty(self, rows: Rows, measure: Measure = "margin") -> Tensor:
        return self.predictions.uncertainty(rows, measure)

    def probabilities(self, rows: Rows) -> Tensor:
        return self.items.map(self._by_class.read, rows)

    def predicted_classes(self, rows: Rows) -> Rows:
        return self._by_class.map(_predicted_class, rows).cpu().numpy()

    @cached_property
    def _predictions(self) -> Predictions | MissingInput:
        try:
            predictions = PREDICTORS[self.pool.task](self.items)
        except MissingInput as missing:
            return missing
        self.diagnostics["probabilities"] = "caller" if predictions.head is None else "head"
        return predictions

    @property
    def _by_class(self) -> Predictions:
        if self.has_predictions() and self.pool.label_kind == "number":
            raise MissingInput(f"The items of a {self.pool.task} pool have no class probabilities")
        return self.predictions

    def _build_space(self, name: SpaceName) -> Space:
        items = self.items
        pooled = pooled_embeddings(items) if self.pool.embeddings is None else None
        if self.pool.embeddings is None and pooled is None:
            try:
                read = self._by_class.read
            except MissingInput:
                raise MissingInput("There are neither embeddings nor probabilities") from None
            if name != "probabilities":
                self.warn("There are no embeddings, so distances were measured on the probabilities.")
        elif name == "probabilities":
            try:
                read = self._by_class.read
            except MissingInput as missing:
                self.warn(f"{missing}, so distances were measured on the embeddings.")
                return self.space()
        elif name == "pca":
            read = self._principal_components()
        elif pooled is None:
            return items.space
        else:
            read = pooled
        return Space(read, items.typical_rows, self.monitor)

    def _principal_components(self) -> Reader:
        space = self.space()
        points = space.take(self.items.typical_rows)
        count = min(self.pool.class_count or COMPONENTS_WITHOUT_CLASSES, *points.shape)
        axes = principal_axes(points, count, self.rng)

        def project(block: Tensor) -> Tensor:
            # Clamped because the projection of an embedding near the limit of float32 can pass it.
            return ((block @ axes).double() * space.scale).clamp_(-3e38, 3e38).float()

        return memoised(lambda rows: space.map(project, rows), self.items.row_count, count, self.device)


def _predicted_class(probabilities: Tensor) -> Tensor:
    return probabilities.argmax(1)
