"""How a table's rows become vectors. It is plain JSON, stored with the pool and with its models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nextpick.formats.arrow_values import as_list, is_number
from nextpick.formats.layout import folded
from nextpick.formats.row_vectors import Column, encode_columns, encode_rows, read_quantities
from nextpick.formats.row_vectors import Feature as Feature

Cells: TypeAlias = Sequence[Any] | pa.ChunkedArray | pa.Array

DAY = 86_400


@dataclass(frozen=True)
class Encoding:
    features: list[Feature]
    left_out: dict[str, str] = field(default_factory=dict)
    """The table's other columns, each with the reason."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls([Feature(**feature) for feature in stored["features"]], dict(stored["left_out"]))

    @classmethod
    def of_space(cls, meta: Mapping[str, Any]) -> Self | None:
        """From the `meta` of a pool's embeddings. None if they were not made from a table."""
        return cls.from_json(meta["table"]) if "table" in meta else None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def dimension(self) -> int:
        return sum(feature.width for feature in self.features)

    def encode(
        self, rows: Iterable[Mapping[Any, Any] | None], ids: Sequence[str] | None = None
    ) -> NDArray[np.float32]:
        return encode_rows(self.features, rows, ids)

    def encode_table(self, table: pa.RecordBatch | pa.Table, ids: Sequence[str]) -> NDArray[np.float32]:
        """For a table that has every feature's column."""
        places = {folded(name): place for place, name in enumerate(table.schema.names)}
        columns = (_plain(one, table.column(places[folded(one.name)])) for one in self.features)
        return encode_columns(self.features, columns, ids)


def listed(cells: Cells) -> Sequence[Any]:
    return as_list(cells) if isinstance(cells, pa.Array | pa.ChunkedArray) else cells


def quantities(feature: Feature, cells: Cells, ids: Sequence[str] | None) -> NDArray[np.float64]:
    return read_quantities(feature, _plain(feature, cells), ids)


def _plain(feature: Feature, cells: Cells) -> Column:
    if feature.kind == "number" and isinstance(cells, pa.Array | pa.ChunkedArray) and is_number(cells.type):
        return np.asarray(cells.cast(pa.float64(), safe=False))
    return listed(cells)
