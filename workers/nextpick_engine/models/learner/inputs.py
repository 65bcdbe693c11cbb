"""What the learner is given, and the figures that it gives back."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from nextpick_engine.pool import Floats, Rows


@dataclass(frozen=True)
class Suggestions:
    """Labels that a language model or a rule gave, and that may be wrong. A row may have several."""

    rows: Rows
    labels: NDArray[Any]
    """Encoded as `TrainingSet.labels`."""
    confidences: Floats | None = None
    """From 0 to 1, or NaN where none was given."""


@dataclass(frozen=True)
class TrainingSet:
    embeddings: Floats
    """May be a read-only memory map larger than memory. Only the rows named below are read."""
    population: Rows
    """The rows that the model is for, labelled or not."""
    rows: Rows
    """The labelled rows to learn from."""
    labels: NDArray[Any]
    """For each of `rows` a class index, a boolean row of classes (multilabel) or a number (regression)."""
    task: str = "classification"
    class_count: int = 0
    class_vectors: Floats | None = None
    """(classes, dimensions): the embedding of each class's name or description, or a row of NaN."""
    suggestions: Suggestions | None = None
    tabular: bool = False
    """The dimensions are a table's columns, so boosted trees are worth trying."""


@dataclass(frozen=True)
class Figures:
    """Cross-validated on the training labels; None where they are too few.

    Those labels are no random sample when a strategy picked them, and the figures are then mostly too low.
    Only a holdout measures the model on the pool.
    """

    method: str
    """What counts most in the model: linear, kernel, graph, trees, names or suggestions."""
    labels: int
    accuracy: float | None = None
    """The share of labels predicted exactly. For multi-label, the micro-averaged F1."""
    root_mean_squared_error: float | None = None
    r_squared: float | None = None
