"""Gives the columns that annotators saw back as columns, in the formats that are tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pydantic_core import from_json

from nextpick.formats.cells import as_number
from nextpick.formats.layout import PLURALS, folded
from nextpick.formats.records import FIELDS
from nextpick.schemas.columns import ColumnUse
from nextpick_server.api.snapshots.arrangement import WIDEST_ROW, Arrangement
from nextpick_server.core.sql import json_text


@dataclass(frozen=True)
class RowColumns:
    types: dict[str, pa.DataType] = field(default_factory=dict)
    has_text: bool = True


def of_pool(columns: Sequence[ColumnUse], taken: Collection[str]) -> RowColumns:
    """A column that is named like one of the export's own stays in `data`."""
    arrangement, reserved = Arrangement(columns), {*taken, *FIELDS, *PLURALS}
    visible = arrangement.visible - reserved
    # What JSON bodies have put into `data` never was a column.
    own = [c for c in columns if folded(c.name) in visible and (c.use, c.code) != ("shown", "kept")]
    types = {column.name: pa.float64() if column.use == "number" else pa.large_string() for column in own}
    if sum(column.use == "number" for column in own) > WIDEST_ROW:
        return RowColumns()
    return RowColumns(types, has_text=not arrangement.is_table)


def spread(page: dict[str, list[Any]], columns: RowColumns) -> dict[str, list[Any]]:
    """With their cells taken out of `data` and `metadata`."""
    if not columns.types:
        return page
    names = {folded(name): name for name in columns.types}
    found: dict[str, list[Any]] = {name: [None] * len(page["id"]) for name in columns.types}
    for field_name in "metadata", "data":
        rest = found[field_name] = []
        for at, text in enumerate(page[field_name]):
            others = {}
            for key, cell in (from_json(text) if text else {}).items():
                if (name := names.get(folded(key))) is None:
                    others[key] = cell
                elif cell is not None:
                    found[name][at] = _typed(cell, columns.types[name])
            rest.append(json_text(others or None))
    return page | found


def _typed(cell: Any, kind: pa.DataType) -> Any:
    if kind != pa.float64():
        return cell if isinstance(cell, str) else json_text(cell)
    try:
        number = cell if type(cell) is int and abs(cell) <= 2**53 else as_number(cell)
    except (ValueError, OverflowError):
        return None
    return number if number == number else None
