"""What every reader yields: a run of items, by column."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


class FormatError(ValueError):
    """A file or an item that cannot be read. The message names the cause, and the item or line."""

    def __init__(
        self, message: str, *, code: str = "invalid_item", item: str | None = None, field: str | None = None
    ) -> None:
        super().__init__(message)
        self.code, self.item, self.field = code, item, field


@dataclass(frozen=True)
class Column:
    """Finite numbers for the items of a batch that have them."""

    at: NDArray[np.int64]
    """Positions in the batch, ascending."""
    values: NDArray[np.float32]
    """One entry along the first axis for each of `at`, or `counts[i]` vectors for each."""
    counts: NDArray[np.int64] | None = None
    """Only for what an item has any number of: boxes and tokens."""


@dataclass(frozen=True)
class Features:
    """A table's numeric columns, standing in for embeddings. An empty cell is NaN."""

    names: list[str]
    values: NDArray[np.float64]
    mean: NDArray[np.float64]
    """Over the whole file, like `scale`, which is never zero."""
    scale: NDArray[np.float64]


@dataclass(frozen=True)
class Batch:
    """Some tens of megabytes at most. In the lists, None means not given."""

    ids: list[str]
    columns: dict[str, Column] = field(default_factory=dict)
    """Vectors: `embedding`, `probabilities`. Numbers: `score`, `cost`, `spread`. Grids (height, width, n):
    `cell_probabilities`, `cell_embeddings`. With counts: `boxes` (x, y, width, height),
    `box_probabilities`, `box_embeddings`, `token_probabilities`."""
    labels: list[Any] | None = None
    data: list[dict[str, Any] | None] | None = None
    metadata: list[dict[str, Any] | None] | None = None
    features: Features | None = None
    classes: list[str] | None = None
    """The names of the probability columns, where the file gives them."""
    embedding_space: str | None = None

    @property
    def raw(self) -> bool:
        """Whether the items come with nothing that a model has made of them."""
        return self.features is None and self.columns.keys() <= {"score", "cost"}
