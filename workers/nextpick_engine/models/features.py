"""What a strategy can measure the items by: the model's predictions, and the spaces of distances."""

from functools import cached_property

import numpy as np
from torch import Tensor

from nextpick_engine.catalog.base import SpaceName
from nextpick_engine.errors import MissingInput
from nextpick_engine.models.tasks.base import Items, Predictions
from nextpick_engine.models.tasks.registry import PREDICTORS, pooled_embeddings
from nextpick_engine.numerics.pca import principal_axes
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import Reader, memoised
from nextpick_engine.ranking import Notes

COMPONENTS_WITHOUT_CLASSES = 10


class Features:
    """Nothing is computed before it is asked for, or twice."""

    def __init__(self, items: Items, rng: np.random.Generator, notes: Notes) -> None:
        self._items = items
        self._rng = rng
        self._notes = notes
        self._spaces: dict[SpaceName, Space] = {}

    def space(self, name: SpaceName = "embedding") -> Space:
        if name not in self._spaces:
            self._spaces[name] = self._build_space(name)
        return self._spaces[name]

    @cached_property
    def predictions(self) -> Predictions | MissingInput:
        """Or the reason why there are none."""
        try:
            predictions = PREDICTORS[self._items.pool.task](self._items)
        except MissingInput as missing:
            return missing
        self._notes.diagnostics["probabilities"] = predictions.source
        return predictions

    def probability_reader(self) -> Reader:
        if isinstance(self.predictions, MissingInput):
            raise self.predictions
        if self.predictions.probabilities is None:
            raise MissingInput(f"The items of a {self._items.pool.task} pool have no class probabilities")
        return self.predictions.probabilities

    def _build_space(self, name: SpaceName) -> Space:
        items = self._items
        pooled = pooled_embeddings(items) if items.pool.embeddings is None else None
        if items.pool.embeddings is None and pooled is None:
            try:
                read = self.probability_reader()
            except MissingInput:
                raise MissingInput("There are neither embeddings nor probabilities") from None
            if name != "probabilities":
                self._notes.warn("There are no embeddings, so distances were measured on the probabilities.")
        elif name == "probabilities":
            try:
                read = self.probability_reader()
            except MissingInput as missing:
                self._notes.warn(f"{missing}, so distances were measured on the embeddings.")
                return self.space()
        elif name == "pca":
            read = self._principal_components()
        elif pooled is None:
            return items.space
        else:
            read = pooled
        return Space(read, items.typical_rows, items.monitor)

    def _principal_components(self) -> Reader:
        items, space = self._items, self.space()
        points = space.take(items.typical_rows)
        count = min(items.pool.class_count or COMPONENTS_WITHOUT_CLASSES, *points.shape)
        axes = principal_axes(points, count, self._rng)

        def project(block: Tensor) -> Tensor:
            # Clamped because the projection of an embedding near the limit of float32 can pass it.
            return ((block @ axes).double() * space.scale).clamp_(-3e38, 3e38).float()

        return memoised(lambda rows: space.map(project, rows), items.row_count, count, items.device)
