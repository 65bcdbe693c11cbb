"""From a table's cells to vectors. It needs only NumPy, since an exported `predict.py` holds this code."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from nextpick.formats.batch import FormatError
from nextpick.formats.cells import as_category, as_moment, as_number, as_truth
from nextpick.formats.layout import folded
from nextpick.formats.values import invalid, shown

Kind = Literal["number", "category", "boolean", "date", "text"]
Column = Sequence[Any] | NDArray[np.float64]

HASHED_WORDS = 512
_LARGEST = float(np.finfo(np.float32).max)
_WANTED = {"number": "a number", "boolean": "true or false", "date": "a date like the others"}


@dataclass(frozen=True)
class Feature:
    """One column that the model goes by."""

    name: str
    kind: Kind
    mean: float = 0.0
    """With `scale`, it standardises a number, a boolean or a date."""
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


def encode_rows(
    features: Sequence[Feature], rows: Iterable[Any], ids: Sequence[str] | None = None
) -> NDArray[np.float32]:
    """A row maps columns to cells, or lists the features' cells in order. A column that it lacks is a gap.

    `ids` name the rows in a FormatError, which a row with none of the features raises too.
    """
    names = [feature.name for feature in features]
    cells = [_cells_of(row, names) for row in rows]
    ids, keys = ids or [str(position) for position in range(len(cells))], list(map(folded, names))
    for item, row in zip(ids, cells, strict=True):
        if row.keys().isdisjoint(keys):
            raise invalid(item, "data", f"has none of the table's columns: {shown(names)}")
    return encode_columns(features, ([row.get(key) for row in cells] for key in keys), ids)


def encode_sparse_rows(
    features: Sequence[Feature], rows: Iterable[Mapping[Any, Any] | None], ids: Sequence[str] | None = None
) -> NDArray[np.float32]:
    """For rows that leave out their empty cells, which may be all of them."""
    return encode_rows(features, ({features[0].name: None, **(row or {})} for row in rows), ids)


def _cells_of(row: Any, names: list[str]) -> dict[str, Any]:
    if isinstance(row, list | tuple | np.ndarray) and len(row) == len(names):
        row = dict(zip(names, np.array(row, object).tolist(), strict=True))
    if row is not None and not isinstance(row, Mapping):
        raise ValueError(f"The model takes a table's rows, with the columns {names[:20]}.")
    return {folded(str(name)): cell for name, cell in (row or {}).items()}


def encode_columns(
    features: Sequence[Feature], columns: Iterable[Column], ids: Sequence[str]
) -> NDArray[np.float32]:
    vectors, start = np.zeros((len(ids), sum(feature.width for feature in features)), np.float32), 0
    for feature, cells in zip(features, columns if ids else (), strict=False):
        part = vectors[:, start : (start := start + feature.width)]
        if feature.kind == "category":
            places = {name: place for place, name in enumerate(feature.categories)}
            found = np.array([places.get(name, -1) for name in each_once(as_category, cells)])
            part[found >= 0, found[found >= 0]] = 1
        elif feature.kind == "text":
            for vector, cell in zip(part, cells, strict=True):
                _add_words(vector, as_category(cell))
        else:
            part[:] = _scaled(feature, read_quantities(feature, cells, ids))
    return vectors


def each_once(read: Callable[[Any], str], cells: Column) -> list[str]:
    """A column repeats its texts, and each is read only the first time."""
    known = {cell: read(cell) for cell in {cell for cell in cells if type(cell) is str}}
    return [known[cell] if type(cell) is str else read(cell) for cell in cells]


def read_quantities(feature: Feature, cells: Column, ids: Sequence[str] | None) -> NDArray[np.float64]:
    """Numbers, booleans or dates as numbers, with NaN for the gaps."""
    values = cells if isinstance(cells, np.ndarray) else np.empty(len(cells))
    readers: dict[str, Callable[[Any], float]] = {"number": as_number, "boolean": as_truth}
    read = readers.get(feature.kind, partial(as_moment, day_first=feature.day_first))
    known: dict[str, float] = {}
    for position, cell in enumerate(() if values is cells else cells):
        try:
            if type(cell) is str and cell not in known:
                known[cell] = read(cell)
            values[position] = known[cell] if type(cell) is str else read(cell)
        except (ValueError, OverflowError):
            raise _unfit(feature, cell, ids and ids[position]) from None
    for position in np.flatnonzero(np.abs(values) > _LARGEST)[:1].tolist():
        raise _unfit(feature, float(values[position]), ids and ids[position])
    return values


def _unfit(feature: Feature, cell: Any, item: Any) -> FormatError:
    problem = f"holds {shown(cell)}, which is not {_WANTED[feature.kind]}"
    if item:
        return invalid(item, feature.name, problem)
    return FormatError(f"The column {shown(feature.name)} {problem}.", field=feature.name)


def _scaled(feature: Feature, values: NDArray[np.float64]) -> NDArray[np.float64]:
    parts = [((values - feature.mean) / feature.scale).clip(-1e30, 1e30)]
    if feature.gaps:
        parts.append(np.isnan(values).astype(np.float64))
    for period in feature.periods:
        # Opposite points of a cycle are one standard deviation apart.
        parts += [wave(2 * np.pi * values / period) / 2 for wave in (np.sin, np.cos)]
    # An empty cell takes its column's mean.
    return np.asarray(np.nan_to_num(np.column_stack(parts)))


def _add_words(vector: NDArray[np.float32], text: str) -> None:
    """As scikit-learn's HashingVectorizer does."""
    hashes = np.array([_murmur3(word) for word in re.findall(r"\w+", text.lower())], np.int64)
    counts = np.bincount(np.abs(hashes) % HASHED_WORDS, np.where(hashes < 0, -1, 1), HASHED_WORDS)
    vector[:] = counts / (np.sqrt(counts @ counts) or 1)


@lru_cache(2**16)
def _murmur3(word: str) -> int:
    """The signed 32-bit MurmurHash3 of its UTF-8 bytes."""
    data, mask, state = word.encode(), 0xFFFFFFFF, 0
    for start in range(0, len(data), 4):
        block = int.from_bytes(data[start : start + 4], "little") * 0xCC9E2D51 & mask
        state ^= (block << 15 | block >> 17) * 0x1B873593 & mask
        if start + 4 <= len(data):
            state = ((state << 13 | state >> 19) * 5 + 0xE6546B64) & mask
    state ^= len(data)
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
        state = (state ^ state >> shift) * factor & mask
    return state - (state >> 31 << 32)
