"""What every reader yields: a run of items, by column."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pyarrow as pa


class FormatError(ValueError):
    """A file or an item that cannot be read. The message names the cause, and the item or line."""

    def __init__(
        self, message: str, *, code: str = "invalid_item", item: str | None = None, field: str | None = None
    ) -> None:
        super().__init__(message)
        self.code, self.item, self.field = code, item, field
        self.facts: dict[str, Any] = {}
        """Further fields for the service's answer."""


def invalid_file(message: str, *, field: str | None = None) -> FormatError:
    return FormatError(message, code="invalid_file", field=field)


def ambiguous_file(message: str, *, field: str | None = None) -> FormatError:
    """For a file that can be read in several ways. The message says how to choose one."""
    return FormatError(message, code="ambiguous_file", field=field)


@dataclass(frozen=True)
class Column:
    """Finite numbers for the items of a batch that have them."""

    at: NDArray[np.int64]
    """Positions in the batch, ascending."""
    values: NDArray[np.float32]
    """One entry along the first axis for each of `at`, or `counts[i]` vectors for each."""
    counts: NDArray[np.int64] | None = None
    """How many vectors each item has. It is set only for boxes and tokens."""


@dataclass(frozen=True)
class Table:
    """The rows of items that have nothing better to be known by. Cells are numbers, booleans or strings."""

    cells: "pa.RecordBatch"
    sample: "pa.Table"
    """Rows from all over the file."""
    count: int
    """How many rows the whole file has."""
    chosen: list[str] | None = None
    """The columns to use, if the caller has named them."""
    types: str | None = None
    """The option `column_types`."""

    @property
    def numeric(self) -> list[str]:
        from pyarrow import types

        tests = (types.is_integer, types.is_floating, types.is_decimal)
        names = [field.name for field in self.cells.schema if any(test(field.type) for test in tests)]
        return names if self.chosen is None else sorted({*names} & {*self.chosen}, key=self.chosen.index)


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
    table: Table | None = None
    classes: list[str] | None = None
    """The names of the probability columns, where the file gives them."""
    embedding_space: str | None = None
    headings: dict[str, str | None] = field(default_factory=dict)
    """The file's columns, each with the field that it holds. None is for any other column."""
    label_classes: list[str] | None = None
    """The classes that the file declares for its labels, in its order."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What the file says of a pool that is made from it, such as the task."""
    warnings: list[str] = field(default_factory=list)
    numbered: bool = False
    """The ids are only places in the file."""
    choices: dict[str, str] = field(default_factory=dict)
    """By folded name, the use that the caller asked for, or `feature`, `no_feature` or `proposed`."""
    unlabelled: str | None = None
    """The option of that name, for the pool to remember."""
    relayed: bool = False
    """The client has read the user's file, and sent what it found."""

    def records(self) -> Iterator[tuple[str, Any, dict[str, Any], dict[str, Any]]]:
        """Each item's id, label, data and metadata."""
        lists = (values or [None] * len(self.ids) for values in (self.labels, self.data, self.metadata))
        for item, label, data, metadata in zip(self.ids, *lists, strict=True):
            yield item, label, data or {}, metadata or {}

    @property
    def raw(self) -> bool:
        """Whether the items come with nothing that a model has made of them."""
        return self.table is None and self.columns.keys() <= {"score", "cost"}
