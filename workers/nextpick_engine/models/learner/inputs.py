"""What the learner is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from nextpick_engine.pool import Floats, Mask, Rows


@dataclass(frozen=True)
class Suggestions:
    """Labels that a language model or a rule gave, and that may be wrong. A row may have several."""

    rows: Rows
    labels: NDArray[Any]
    """Encoded as `TrainingSet.labels`."""
    confidences: Floats
    """From 0 to 1, or NaN where none was given."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Mask | Rows) -> Self:
        return type(self)(*(column[which] for column in vars(self).values()))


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
    weights: Floats | None = None
    """For each of `rows`, how much its label counts, from 0 to 1. By default 1."""
    groups: Rows | None = None
    """For each of `rows` a number that its copies share. Cross-validation leaves a group out together."""


def class_texts(classes: Sequence[str], descriptions: Mapping[str, str]) -> list[str]:
    """What to embed for `TrainingSet.class_vectors`: each name as words, and its description if any."""
    names = (name.replace("_", " ") for name in classes)
    return [
        f"{words}: {descriptions[name]}" if descriptions.get(name) else words
        for name, words in zip(classes, names, strict=True)
    ]
