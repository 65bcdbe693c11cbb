"""Joins a snapshot's rows with their stored cells, and makes the vectors of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.formats.batch import Batch, Column, Table
from nextpick.formats.encoding import Encoding, Feature
from nextpick.formats.layout import folded
from nextpick.formats.limits import DEFAULT_LIMITS, items_per_batch
from nextpick.formats.row_vectors import encode_sparse_rows
from nextpick.formats.values import check_json
from nextpick.images import SIZE_KEYS
from nextpick_server.api.snapshots.arrangement import Arrangement, each, merged, table_cells
from nextpick_server.api.snapshots.column_plan import ColumnPlan
from nextpick_server.core.errors import invalid_item
from nextpick_server.core.sql import slices
from nextpick_server.store import items as item_store
from nextpick_server.store import pool_columns
from nextpick_server.store.pool_columns import Row
from nextpick_server.store.pools import PoolRecord


class TableRows:
    def __init__(self, pool: PoolRecord, plan: ColumnPlan) -> None:
        self._pool, self._plan = pool, plan
        self.only_moved: set[int] = set()
        """The items of the last batch whose `data` differs only because a column has another use."""
        self._touched: list[int] = []
        """The positions in the last batch of the items that came with a feature."""

    def joined(self, conn: Connection, batch: Batch, rows: NDArray[np.int64]) -> Batch:
        """With the whole row in `data` and `metadata`. A column takes the place of its namesake alone."""
        used = set(map(folded, self._plan.encoding.names)) if self._plan.encoding else set()
        columns = {folded(name) for name, field in batch.headings.items() if field is None}
        fields = set(batch.headings.values())
        sent = bool(used & (columns | fields))
        self._touched = [
            position
            for position, data in enumerate(each(batch, "data") if used else ())
            if sent or not used.isdisjoint(map(folded, data or ()))
        ]
        if not batch.headings:
            return batch
        batch, parts = self._with_parts(batch)
        visible = columns & self._plan.after.visible
        if self._plan.after.is_table and batch.table:
            visible = {folded(name) for name in batch.table.cells.schema.names} | {"score", "cost"}
        metadata = table_cells(batch)
        joined: dict[str, Any] = {}
        if columns or parts or self._plan.moves_cells:
            metadata = [
                row | own if own else row for own, row in zip(each(batch, "metadata"), metadata, strict=True)
            ]
            joined["metadata"] = list(metadata)
        if visible or parts or batch.data or self._plan.moves_cells:
            names = {name for name in set().union(*metadata) if folded(name) in visible}
            seen = (
                row if row.keys() <= names else {k: row[k] for k in row if k in names} for row in metadata
            )
            joined["data"] = [
                row | own if own else row for own, row in zip(each(batch, "data"), seen, strict=True)
            ]
        keys = self._pool.first_key + rows
        stored = self._stored(conn, list(joined), keys[(rows >= 0) & (rows < self._pool.row_count)].tolist())
        replaced = {"metadata": columns | parts, "data": visible & columns}
        # Another image has another size.
        replaced["data"] |= {*SIZE_KEYS} if "image" in fields else set()
        blank = [None] * len(rows)
        for field, values in joined.items():
            # A column that holds the whole object replaces it, as in a JSON snapshot.
            old = {} if field in fields else stored[field]
            for position, key in enumerate(keys.tolist()):
                if key in old:
                    values[position] = merged(old[key], values[position], replaced[field])
                is_joined = parts and field == "data"
                if is_joined and (text := self._plan.after.text_of(joined["metadata"][position] or {})):
                    values[position] = values[position] | {"text": text}
                if key not in old and not values[position]:
                    values[position] = None
                is_checked = field == "data" and values[position] is joined.get("metadata", blank)[position]
                if (batch.table or key in old) and not is_checked:
                    check_json(values[position], batch.ids[position], field, DEFAULT_LIMITS)
        moved = zip(keys.tolist(), joined["data"], strict=True) if self._plan.moves_cells else ()
        self.only_moved = {key for key, data in moved if stored["data"].get(key) == data}
        return replace(batch, **joined)

    def metadata_facts(self, conn: Connection, metadata: list[Row | None]) -> dict[str, list[Row | None]]:
        """The items' `metadata` as it is stored, which is apart from their `label_cells`."""
        names = self._plan.after.later_labels
        if not self._plan.is_described and self._pool.row_count:
            names = Arrangement(pool_columns.stored(conn, self._pool.id)).later_labels
        # A column that is no longer the label has its cells in the metadata again.
        blank: Row | None = {} if self._plan.before.later_labels - names else None
        if not names and blank is None:
            return {"metadata": metadata}
        cells = [{k: v for k, v in (row or {}).items() if folded(k) in names} for row in metadata]
        rest = [
            row and {k: v for k, v in row.items() if k not in own}
            for row, own in zip(metadata, cells, strict=True)
        ]
        return {"label_cells": [own or blank for own in cells], "metadata": rest}

    def _with_parts(self, batch: Batch) -> tuple[Batch, set[str]]:
        """The parts of the text that the file has. If it has only one, that is kept as metadata too."""
        names = [name for name, field in batch.headings.items() if field == "text"]
        parts = set(map(folded, names)) & set(map(folded, self._plan.after.parts))
        if len(self._plan.after.parts) < 2 or not parts:
            return batch, set()
        if len(names) == 1:
            texts = ((data or {}).get("text") for data in each(batch, "data"))
            pairs = zip(each(batch, "metadata"), texts, strict=True)
            batch = replace(batch, metadata=[(own or {}) | ({names[0]: t} if t else {}) for own, t in pairs])
        return batch, parts

    def _stored(self, conn: Connection, fields: list[str], keys: list[int]) -> dict[str, dict[int, Row]]:
        """By field and key, as the new description arranges the cells."""
        plan, version = self._plan, self._pool.version
        if not plan.moves_cells:
            return {field: item_store.facts(conn, field, version, keys) for field in fields}
        data, metadata = {}, {}
        for key, seen, kept in chain.from_iterable(pool_columns.facts(conn, version, keys)):
            data[key], metadata[key] = plan.after.rearranged(seen, kept, plan.before)
        return {"data": data, "metadata": metadata}

    def encoded(self, batch: Batch, rows: NDArray[np.int64]) -> Iterator[tuple[Batch, NDArray[np.int64]]]:
        """The vectors of the items whose features `joined` has just seen, with their rows."""
        encoding, table = self._plan.encoding, batch.table
        if encoding is None:
            self._check_cells(batch)
        if encoding is None or self._plan.refits or not self._touched or "embedding" in batch.columns:
            return
        given = {*map(folded, table.cells.schema.names)} if table else set()
        lacking = [name for name in encoding.names if folded(name) not in given]
        if lacking and not self._completes_rows(encoding, batch, rows):
            return
        is_in_table = not lacking and len(self._plan.after.parts) < 2
        yield from vector_batches(encoding, batch, rows, self._touched, table if is_in_table else None)

    def _check_cells(self, batch: Batch) -> None:
        """A worker encodes the features beside a text, when it is too late to refuse the file."""
        strict = [
            Feature(name, use.partition("_")[0], day_first=use == "date_dmy")  # type: ignore[arg-type]
            for name, use in self._plan.features.items()
            if use in ("number", "boolean", "date_dmy", "date_mdy")
        ]
        if strict and batch.data:
            encode_sparse_rows(strict, batch.data, batch.ids)

    def _completes_rows(self, encoding: Encoding, batch: Batch, rows: NDArray[np.int64]) -> bool:
        """Whether the items' `data` can stand in for the columns that the file lacks."""
        sent = {folded(field or name) for name, field in batch.headings.items()}
        lacking = [] if not sent or "data" in sent else [n for n in encoding.names if folded(n) not in sent]
        for position in self._touched if lacking else ():
            if rows[position] >= self._pool.row_count:
                cause = f"it is new, and the file lacks the pool's column {lacking[0]!r}."
                raise invalid_item("missing_column", batch.ids[position], lacking[0], cause)
        if "table" in self._plan.made_by and self._plan.keeps_rows:
            return True
        if lacking:
            cause = f"the file lacks the column {lacking[0]!r}. A table this wide is updated by whole rows."
            raise invalid_item("missing_column", batch.ids[self._touched[0]], lacking[0], cause)
        return False


def vector_batches(
    encoding: Encoding, batch: Batch, rows: NDArray[np.int64], positions: Sequence[int], table: Table | None
) -> Iterator[tuple[Batch, NDArray[np.int64]]]:
    """For the items at these positions: from `table` if it is given, and else from their `data`."""
    data = each(batch, "data")
    for at in map(list, slices(positions, items_per_batch(4 * encoding.dimension))):
        ids = [batch.ids[position] for position in at]
        if table:
            found = encoding.encode_table(table.cells.take(at), ids)
        else:
            found = encode_sparse_rows(encoding.features, (data[position] for position in at), ids)
        yield Batch(ids, {"embedding": Column(np.arange(len(ids)), found)}), rows[at]
