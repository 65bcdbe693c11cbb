"""A linear head on fixed embeddings."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from nextpick_engine.pool import Floats, Rows
from nextpick_tools.simulation.learner import Scaler, View, flat


@dataclass(frozen=True)
class LinearModel:
    scaler: Scaler
    classifier: LogisticRegression | DummyClassifier

    def classify(self, inputs: Floats) -> Rows:
        return np.asarray(self.classifier.predict(self.scaler(flat(inputs))), np.int64)

    def view(self, inputs: Floats) -> View:
        """Embeddings alone, as a pool has them when its owner sends no probabilities."""
        return View(flat(inputs))


@dataclass(frozen=True)
class Linear:
    """Logistic regression. It is not the engine's own head, so no strategy is judged by its own model."""

    inverse_penalty: float = 100.0

    def fit(self, inputs: Floats, labels: Rows, class_count: int, seed: int) -> LinearModel:
        scaler = Scaler.fit(flat(inputs))
        if len(np.unique(labels)) == 1:
            classifier = DummyClassifier()
        else:
            classifier = LogisticRegression(C=self.inverse_penalty, max_iter=1000)
        with warnings.catch_warnings():
            # About one label a class is how every run starts.
            warnings.filterwarnings("ignore", "The number of unique classes")
            return LinearModel(scaler, classifier.fit(scaler(flat(inputs)), labels))
