"""Items' metadata as columns, for filters and for balancing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextpick.schemas.filters import matches
from nextpick_engine.pool import Mask, Rows


@dataclass(frozen=True)
class Column:
    codes: Rows
    """For each row, the position of its value in `values`. The first value is None, for a missing field."""
    values: list[Any]


def as_columns(
    pages: Iterable[tuple[list[int], list[dict[str, Any]]]], fields: Iterable[str], row_count: int
) -> dict[str, Column]:
    """Each page has rows and their metadata. With no fields, none is read."""
    columns = {field: Column(np.zeros(row_count, np.int64), [None]) for field in fields}
    known: dict[str, dict[str, int]] = {field: {repr(None): 0} for field in columns}
    for rows, objects in pages if columns else ():
        for field, column in columns.items():
            column.codes[rows] = [_code(column, known[field], metadata.get(field)) for metadata in objects]
    return columns


def _code(column: Column, known: dict[str, int], value: Any) -> int:
    code = known.setdefault(repr(value), len(known))
    if code == len(column.values):
        column.values.append(value)
    return code


def passing(columns: Mapping[str, Column], conditions: Mapping[str, Any], row_count: int) -> Mask:
    mask = np.ones(row_count, bool)
    for field, condition in conditions.items():
        column = columns[field]
        mask &= np.array([matches(value, condition) for value in column.values])[column.codes]
    return mask
