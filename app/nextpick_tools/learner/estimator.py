"""A scikit-learn estimator in the place of the built-in learner."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.client.errors import BadArgument
from nextpick_tools.learner.items import Items, is_frame, take


class Estimator:
    """A pipeline that begins with a vectoriser gets the texts, and one that begins with a
    `ColumnTransformer` the frame. Any other estimator gets the pool's vectors.
    """

    def __init__(self, estimator: Any, items: Items, vectors: Callable[[], NDArray[np.float32]]) -> None:
        # These take over a second to import, which a learner without an estimator need not wait for.
        from sklearn.compose import ColumnTransformer
        from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
        from sklearn.pipeline import Pipeline

        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            raise BadArgument("The estimator needs the methods fit and predict.")
        first = estimator
        while isinstance(first, Pipeline):
            first = first[0]
        self._template, self._items, self._vectors = estimator, items, vectors
        self._takes_texts = isinstance(first, CountVectorizer | HashingVectorizer)
        self.takes_vectors = not (self._takes_texts or isinstance(first, ColumnTransformer))
        self.fitted: Any = None

    def raw(self, data: Any) -> Any:
        if not self._takes_texts:
            return data.drop(columns=self._items.targets, errors="ignore") if is_frame(data) else data
        texts = self._items.texts(data) if is_frame(data) else data
        return [text if isinstance(text, str) else "" for text in texts]

    def inputs(self, positions: Sequence[int]) -> Any:
        return take(self._vectors() if self.takes_vectors else self.raw(self._items.data), positions)

    def fit(self, positions: Sequence[int], labels: Sequence[Any]) -> None:
        from sklearn.base import clone

        self.fitted = clone(self._template, safe=False).fit(self.inputs(positions), np.array(labels))

    def probabilities(self) -> NDArray[Any]:
        """Of every item, in the order of `fitted.classes_`. Margins only have to rank the items."""
        from scipy.special import softmax

        inputs = self.inputs(range(len(self._items.ids)))
        if hasattr(self.fitted, "predict_proba"):
            return np.asarray(self.fitted.predict_proba(inputs))
        if hasattr(self.fitted, "decision_function"):
            margins = self.fitted.decision_function(inputs)
            return np.asarray(softmax(np.stack([-margins, margins], 1) if margins.ndim == 1 else margins, 1))
        return np.asarray(self.fitted.predict(inputs)[:, None] == self.fitted.classes_, np.float32)
