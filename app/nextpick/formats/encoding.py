"""How a table's rows become vectors. It is plain JSON, stored with the pool and with its models."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nextpick.formats.arrow_values import is_number
from nextpick.formats.batch import FormatError
from nextpick.formats.cells import as_category, as_moment, as_number, as_truth
from nextpick.formats.layout import folded
from nextpick.formats.values import invalid, shown

Kind = Literal["number", "category", "boolean", "date", "text"]
Cells: TypeAlias = Sequence[Any] | pa.ChunkedArray | pa.Array

DAY = 86_400
HASHED_WORDS = 512
_LARGEST = float(np.finfo(np.float32).max)
_WANTED = {"number": "a number", "boolean": "true or false", "date": "a date like the others"}


@dataclass(frozen=True)
class Feature:
    """One column that the model goes by."""

    name: str
    kind: Kind
    mean: float = 0.0
    """Like `scale`, for a number, a boolean and a date."""
    scale: float = 1.0
    gaps: bool = False
    """One more dimension says whether the cell is empty."""
    categories: list[str] = field(default_factory=list)
    periods: list[float] = field(default_factory=list)
    """A date's cycles, in seconds: the year, the week and the day. Each takes two dimensions."""
    day_first: bool = False

    @property
    def width(self) -> int:
        widths = {"category": len(self.categories), "text": HASHED_WORDS}
        return widths.get(self.kind, 1 + self.gaps + 2 * len(self.periods))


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
        """A column that a row lacks is a gap, and one that is not a feature is passed over.

        `ids` name the rows in a FormatError, which a row with none of the features raises too.
        """
        cells = [{folded(str(name)): cell for name, cell in (row or {}).items()} for row in rows]
        ids = ids or [str(position) for position in range(len(cells))]
        names = list(map(folded, self.names))
        for item, row in zip(ids, cells, strict=True):
            if row.keys().isdisjoint(names):
                raise invalid(item, "data", f"has none of the table's columns: {shown(self.names)}")
        return self._vectors([[row.get(name) for row in cells] for name in names], ids)

    def encode_table(self, table: pa.RecordBatch | pa.Table, ids: Sequence[str]) -> NDArray[np.float32]:
        """The same for a table that has every feature's column."""
        places = {folded(name): place for place, name in enumerate(table.schema.names)}
        return self._vectors([table.column(places[folded(name)]) for name in self.names], ids)

    def _vectors(self, columns: list[Cells], ids: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.zeros((len(ids), self.dimension), np.float32)
        start = 0
        for feature, cells in zip(self.features, columns if ids else (), strict=False):
            vectors[:, start : start + feature.width] = _encoded(feature, cells, ids)
            start += feature.width
        return vectors


def listed(cells: Cells) -> Sequence[Any]:
    return cells.to_pylist() if isinstance(cells, pa.Array | pa.ChunkedArray) else cells


def quantities(feature: Feature, cells: Cells, ids: Sequence[str] | None) -> NDArray[np.float64]:
    """Numbers, booleans or dates as numbers, with NaN for the gaps."""
    if feature.kind == "number" and isinstance(cells, pa.Array | pa.ChunkedArray) and is_number(cells.type):
        values = np.asarray(cells.cast(pa.float64(), safe=False))
    else:
        readers: dict[str, Callable[[Any], float]] = {"number": as_number, "boolean": as_truth}
        read = readers.get(feature.kind, partial(as_moment, day_first=feature.day_first))
        values = np.empty(len(cells))
        for position, cell in enumerate(listed(cells)):
            try:
                values[position] = read(cell)
            except (ValueError, OverflowError):
                raise _unfit(feature, cell, ids and ids[position]) from None
    for position in np.flatnonzero(np.abs(values) > _LARGEST)[:1]:
        raise _unfit(feature, float(values[position]), ids and ids[position])
    return values


def _unfit(feature: Feature, cell: Any, item: Any) -> FormatError:
    problem = f"holds {shown(cell)}, which is not {_WANTED[feature.kind]}"
    if item:
        return invalid(item, feature.name, problem)
    return FormatError(f"The column {shown(feature.name)} {problem}.", field=feature.name)


def _encoded(feature: Feature, cells: Cells, ids: Sequence[str]) -> Any:
    # scikit-learn takes a second to import, which a table of numbers need not wait for.
    if feature.kind == "category":
        from sklearn.preprocessing import OneHotEncoder

        names = np.array([[as_category(cell)] for cell in listed(cells)], object)
        encoder = OneHotEncoder(categories=[feature.categories], handle_unknown="ignore", dtype=np.float32)
        return encoder.fit_transform(names).toarray()
    if feature.kind == "text":
        from sklearn.feature_extraction.text import HashingVectorizer

        hasher = HashingVectorizer(n_features=HASHED_WORDS, token_pattern=r"\w+", dtype=np.float32)
        return hasher.transform(map(as_category, listed(cells))).toarray()
    values = quantities(feature, cells, ids)
    parts = [((values - feature.mean) / feature.scale).clip(-1e30, 1e30)]
    if feature.gaps:
        parts.append(np.isnan(values).astype(np.float64))
    for period in feature.periods:
        # Opposite points of a cycle are one standard deviation apart.
        parts += [wave(2 * np.pi * values / period) / 2 for wave in (np.sin, np.cos)]
    # An empty cell takes its column's mean.
    return np.nan_to_num(np.column_stack(parts))
