"""What a selection reads, and the names of the arrays that the whole engine passes around."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.tasks import TASK_SPECS, LabelKind

Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]
Numbers = NDArray[np.float64]
Rectangle = tuple[float, float, float, float]
"""x, y, width and height, as fractions of the image."""


def no_rows() -> Rows:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Ragged:
    """Any number of vectors for each item: item i owns `values[starts[i] : starts[i] + counts[i]]`.

    `values` may hold vectors that no item owns.
    """

    values: Floats
    starts: Rows
    counts: Rows


@dataclass(frozen=True)
class Pool:
    """Arrays with one row for each item, and the rows that matter.

    The three row sets are sorted and disjoint, except that a partly labelled image of a segmentation pool
    may be both labelled and a candidate. A row in none of them holds anything at all and is never read.
    The big arrays may be read-only memory maps larger than memory: read them in blocks.
    """

    candidates: Rows
    """Rows that may be picked."""
    labelled: Rows = field(default_factory=no_rows)
    labels: NDArray[Any] | None = None
    """One for each labelled row: class indexes (classification), a boolean row of classes (multilabel)
    or a number (regression). None for the other tasks."""
    pending: Rows = field(default_factory=no_rows)
    """Rows about to be labelled: never picked, and covered like labelled ones."""
    task: str = "classification"
    class_count: int = 0

    embeddings: Floats | None = None
    probabilities: Floats | None = None
    """The caller's own, valid for every candidate and NaN in other rows that have none.
    None lets the built-in head supply them."""
    scores: Floats | None = None
    costs: Floats | None = None
    """Positive, or NaN where the caller gave none and the task's default holds."""
    groups: Rows | None = None
    """A small integer for each row: the value of the metadata field to balance over."""

    spread: Floats | None = None
    """Regression: the caller's predictive standard deviation."""
    box_probabilities: Ragged | None = None
    box_embeddings: Ragged | None = None
    token_probabilities: Ragged | None = None
    cell_probabilities: Floats | None = None
    """Segmentation: (items, height, width, classes)."""
    cell_embeddings: Floats | None = None
    taken_regions: Mapping[int, Sequence[Rectangle]] = field(default_factory=dict)
    """Segmentation: by row, the regions already labelled."""

    embeddings_key: str | None = None
    """Changes whenever `embeddings` does, so that a copy on a GPU can be kept between selections."""
    token_embeddings: Ragged | None = None
    """One for each row of `token_probabilities`."""

    @property
    def label_kind(self) -> LabelKind:
        return TASK_SPECS[self.task].label
