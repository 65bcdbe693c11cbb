"""Gives the columns that annotators saw back as columns, in the formats that are tables."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain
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
    rest: dict[str, list[Any]] = {}
    # A table's row is both its `data` and its `metadata`.
    for field_name in ("data",) if page["data"] == page["metadata"] else ("metadata", "data"):
        rows: list[dict[str, Any]] = [from_json(text) if text else {} for text in page[field_name]]
        keys = {key: names.get(folded(key)) for key in dict.fromkeys(chain.from_iterable(rows))}
        for key, name in keys.items():
            if name is not None:
                cells = zip(rows, found[name], strict=True)
                found[name] = [old if (cell := row.pop(key, None)) is None else cell for row, old in cells]
        rest[field_name] = [json_text(row) if row else None for row in rows]
    typed = {name: _typed(cells, columns.types[name]) for name, cells in found.items()}
    return page | {"metadata": rest["data"]} | rest | typed


def _typed(cells: list[Any], kind: pa.DataType) -> list[Any]:
    if kind == pa.float64():
        return [cell if cell is None or type(cell) is float else _number(cell) for cell in cells]
    return [cell if isinstance(cell, str) else json_text(cell) for cell in cells]


def _number(cell: Any) -> float | None:
    try:
        number = cell if type(cell) is int and abs(cell) <= 2**53 else as_number(cell)
    except (ValueError, OverflowError):
        return None
    return number if number == number else None
