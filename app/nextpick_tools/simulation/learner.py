"""What a simulation asks of the model that it trains."""

from dataclasses import dataclass
from typing import Protocol

from nextpick_engine.pool import Floats, Rows


@dataclass(frozen=True)
class View:
    """The pool as the strategy gets it."""

    embeddings: Floats
    probabilities: Floats | None = None
    """None leaves them to the engine's built-in head."""


class Classifier(Protocol):
    def classify(self, inputs: Floats) -> Rows: ...

    def view(self, inputs: Floats) -> View: ...


class Learner(Protocol):
    def fit(self, inputs: Floats, labels: Rows, class_count: int, seed: int) -> Classifier:
        """Train from scratch on the labelled items."""


def flat(inputs: Floats) -> Floats:
    return inputs.reshape(len(inputs), -1)


@dataclass(frozen=True)
class Scaler:
    """Centres each column and divides all by one number, so that distances keep their proportions."""

    centre: Floats
    scale: float

    @classmethod
    def fit(cls, vectors: Floats) -> "Scaler":
        """Scale to a mean squared length of 1."""
        variance = float(vectors.var(axis=0, dtype="f8").sum())
        return cls(vectors.mean(axis=0, dtype="f8").astype("f4"), variance**0.5 or 1.0)

    def __call__(self, vectors: Floats) -> Floats:
        # The scale, and the difference of two float32 values, can be beyond float32.
        values = vectors if self.scale < 1e30 else vectors.astype("f8")
        return ((values - self.centre) / self.scale).astype("f4", copy=False)
