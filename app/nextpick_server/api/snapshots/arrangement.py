"""Which of a row's cells go into an item's `data`, which annotators see, and which into its `metadata`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from nextpick.formats.arrow_values import STRINGS, as_list, json_values
from nextpick.formats.batch import Batch, Table
from nextpick.formats.layout import INDEX_NAMES, PROVENANCE, folded, joined_text
from nextpick.schemas.columns import FEATURE_USES, PLAIN_USES, ColumnUse, features, has_content, text_parts
from nextpick_server.store.pool_columns import Row, whole_row

WIDEST_ROW = 200
"""More numeric columns than this are pixels or an embedding, which nobody reads."""


class Arrangement:
    def __init__(self, columns: Sequence[ColumnUse]) -> None:
        self.columns, self.parts = columns, text_parts(columns)
        self.is_table = bool(features(columns)) and not has_content(columns)
        self.visible = {folded(c.name) for c in columns if self._is_visible(c)}
        self.later_labels = {folded(c.name) for c in columns if (c.use, c.code) == ("label", "named_later")}
        """Their cells are kept apart, since annotators get the metadata too."""
        self._cells = {
            folded(c.name): c.name
            for c in columns
            if c.use in (*PLAIN_USES, "label") or c.code == "named_later" or c.name in self.parts
        }

    def _is_visible(self, column: ColumnUse) -> bool:
        if column.use == "unused" and self.is_table:
            name = folded(column.name)
            return not name.startswith(INDEX_NAMES) and (
                column.code not in ("kept", "new") or name not in PROVENANCE
            )
        return column.use in (*FEATURE_USES, "shown")

    def moves_cells_of(self, before: "Arrangement") -> bool:
        """Whether an item that was stored under `before` would now be stored otherwise."""
        known = before._cells.keys()
        parts = [part for part in self.parts if folded(part) in known]
        return (
            self.visible & known != before.visible
            or self.later_labels != before.later_labels
            or (bool(parts or before.parts) and self.parts != before.parts)
        )

    def rearranged(self, data: Row, metadata: Row, before: "Arrangement") -> tuple[Row, Row]:
        row = whole_row(data, metadata, before.columns)
        # Where a pool has no text, its items may still have one of their own.
        moved = before._cells.keys() | ({"text"} if before.parts else set())
        cells = {
            name: row[key] for key, name in self._cells.items() if key in moved and row.get(key) is not None
        }
        seen = {name: cell for name, cell in data.items() if folded(name) not in moved}
        seen |= {
            name: cell for name, cell in cells.items() if folded(name) in self.visible and name != "text"
        }
        if text := self.text_of(cells):
            seen = {"text": text} | {name: cell for name, cell in seen.items() if name != "text"}
        if len(self.parts) == 1:
            cells.pop(self.parts[0], None)
        kept = cells | {name: cell for name, cell in metadata.items() if folded(name) not in moved}
        # Another order alone would count as a new version of the item.
        return data if seen == data else seen, metadata if kept == metadata else kept

    def text_of(self, cells: Mapping[str, Any]) -> str | None:
        parts = list(map({folded(name): cell for name, cell in cells.items()}.get, map(folded, self.parts)))
        # Spans count from a text's first character, so a text of one column keeps its padding.
        return parts[0] if len(parts) == 1 and isinstance(parts[0], str) else joined_text(parts)


def is_wide(table: Table) -> bool:
    return len(table.numeric) > WIDEST_ROW


def each(batch: Batch, field: str) -> list[Row | None]:
    return getattr(batch, field) or [None] * len(batch.ids)


def merged(old: Row, new: Row, replaced: set[str]) -> Row:
    """The old row's order and spelling of names stay."""
    names = {folded(name): name for name in old}
    new = {names.get(folded(name), name): value for name, value in new.items()}
    return {name: value for name, value in old.items() if name in new or folded(name) not in replaced} | new


def table_cells(batch: Batch) -> list[Row]:
    """The cells of the batch's table, in the file's order."""
    if (table := batch.table) is None:
        return [{} for _ in batch.ids]
    skipped = {"text", *(table.numeric if is_wide(table) else ())}
    named = zip(table.cells.schema.names, table.cells.columns, strict=True)
    columns = {name: _cells(array, name) for name, array in named if name not in skipped}
    names = list(columns)
    rows = [dict(zip(names, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    rows = rows or [{} for _ in batch.ids]
    for name, cells in columns.items():
        for row in (
            (row for row, cell in zip(rows, cells, strict=True) if cell is None) if None in cells else ()
        ):
            del row[name]
    # An everyday table may have a column of these names, and its values must not vanish.
    for field in batch.columns.keys() & {"score", "cost"}:
        column = batch.columns[field]
        for position, value in zip(column.at.tolist(), column.values.astype(str).tolist(), strict=True):
            rows[position][field] = float(value)
    return rows


def _cells(array: pa.Array, name: str) -> list[Any]:
    """A whole number is written without a fraction."""
    if array.type in STRINGS:
        return as_list(array)
    if array.type != pa.float64():
        found = json_values(array, name)
        cells = map(found.get, range(len(array)))
        return [int(c) if isinstance(c, float) and c.is_integer() and abs(c) < 2**53 else c for c in cells]
    values = array.to_numpy(zero_copy_only=False)
    mixed, whole = values.astype(object), (np.trunc(values) == values) & (np.abs(values) < 2**53)
    mixed[whole], mixed[np.isnan(values)] = values[whole].astype(np.int64), None
    return list(mixed.tolist())
