"""Joins a table's columns with those that its items have, and turns the rows into the pool's vectors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.formats.arrow_values import json_values
from nextpick.formats.batch import Batch, Column, Table
from nextpick.formats.column_kinds import FREE_TEXT, LIKE_AN_ID, fit_encoding, follows
from nextpick.formats.encoding import Encoding
from nextpick.formats.layout import folded
from nextpick.formats.limits import DEFAULT_LIMITS, items_per_batch
from nextpick.formats.options import option
from nextpick.formats.values import check_json, shown
from nextpick.images import SIZE_KEYS
from nextpick.schemas.snapshots import ColumnUse, SnapshotQuery
from nextpick_server.core.errors import invalid_item
from nextpick_server.store import items as item_store
from nextpick_server.store import layers
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.embedding.models import AUTO

WIDEST_ROW = 200
"""More numeric columns than this are pixels or an embedding, which nobody reads."""

_LIKELY: dict[str | None, Literal["text", "id"]] = {FREE_TEXT: "text", LIKE_AN_ID: "id"}

Row = dict[str, Any]


class TableRows:
    def __init__(self, conn: Connection, pool: PoolRecord, query: SnapshotQuery) -> None:
        self.warnings: dict[str, None] = {}
        self._pool, self._query = pool, query
        self._space = layers.current(conn, pool.id, pool.version).get("embedding")
        meta = self._space.meta if self._space else {}
        self._new_space = query.embedding_space not in (None, meta.get("space"))
        self._names_embedder = pool.settings.embedder not in (None, AUTO)
        self._encoding = None if self._names_embedder or self._new_space else Encoding.of_space(meta)
        self.made_by: dict[str, Any] = {"table": meta["table"]} if "table" in meta else {}
        """What the vectors' layer says of the encoding."""
        self._left_out = self._encoding.left_out if self._encoding else {}
        self._decided = False
        self._headings: dict[str, str | None] = {}
        self._touched: list[int] = []

    def joined(self, conn: Connection, batch: Batch, rows: NDArray[np.int64]) -> Batch:
        """With the whole row in `data` and `metadata`. A column takes the place of its namesake alone."""
        if batch.table is not None and not self._decided:
            self._decide(batch.table)
        self._headings |= batch.headings
        features = {folded(name) for name in self._encoding.names} if self._encoding else set()
        columns = {folded(name) for name, field in batch.headings.items() if field is None}
        fields = set(batch.headings.values())
        sent = bool(features & (columns | fields))
        self._touched = [
            position
            for position, data in enumerate((batch.data or [None] * len(rows)) if features else ())
            if sent or not features.isdisjoint(map(folded, data or ()))
        ]
        if not batch.headings:
            return batch
        whole = _whole_rows(batch)
        visible = columns & features
        if self._encoding and batch.table:
            visible = {folded(name) for name in batch.table.cells.schema.names} | {"score", "cost"}
        joined: dict[str, Any] = {}
        if columns:
            metadata = [row | (own or {}) for own, row in zip(_each(batch, "metadata"), whole, strict=True)]
            joined["metadata"] = list(metadata)
        else:
            metadata = whole
        if visible or batch.data:
            shown_rows = ({k: v for k, v in row.items() if folded(k) in visible} for row in metadata)
            joined["data"] = [
                row | (own or {}) for own, row in zip(_each(batch, "data"), shown_rows, strict=True)
            ]
        for field, values in joined.items():
            # A column that holds the whole object replaces it, as in a JSON snapshot.
            old = {} if field in fields else self._stored(conn, field, rows)
            replaced = columns if field == "metadata" else visible & columns
            # Another image has another size.
            replaced = replaced | {*SIZE_KEYS} if field == "data" and "image" in fields else replaced
            for position, row in enumerate(rows.tolist()):
                if row in old:
                    values[position] = _merged(old[row], values[position], replaced)
                elif not values[position]:
                    values[position] = None
                if batch.table or row in old:
                    check_json(values[position], batch.ids[position], field, DEFAULT_LIMITS)
        return replace(batch, **joined)

    def encoded(self, batch: Batch, rows: NDArray[np.int64]) -> Iterator[tuple[Batch, NDArray[np.int64]]]:
        """The vectors of the items whose features `joined` has just seen, with their rows."""
        encoding, table = self._encoding, batch.table
        if encoding is None or not self._touched or "embedding" in batch.columns:
            return
        given = {*map(folded, table.cells.schema.names)} if table else set()
        lacking = [name for name in encoding.names if folded(name) not in given]
        if lacking and not self._completes_rows(encoding, batch, rows):
            return
        step = items_per_batch(4 * encoding.dimension)
        for start in range(0, len(self._touched), step):
            at = self._touched[start : start + step]
            ids = [batch.ids[position] for position in at]
            if table and not lacking:
                vectors = encoding.encode_table(table.cells.take(at), ids)
            else:
                data, gaps = _each(batch, "data"), {encoding.names[0]: None}
                vectors = encoding.encode((gaps | (data[position] or {}) for position in at), ids)
            yield Batch(ids, {"embedding": Column(np.arange(len(ids)), vectors)}), rows[at]

    def uses(self) -> list[ColumnUse]:
        kinds = {folded(f.name): f.kind for f in self._encoding.features} if self._encoding else {}
        reasons = {folded(name): reason for name, reason in self._left_out.items()}
        usual = "is new to the pool" if kinds and "text" not in kinds else "is kept as metadata"
        uses = []
        for name, field in self._headings.items():
            kind = kinds.get(folded(name))
            use = field or ("words" if kind == "text" else kind)
            reason = None if use else reasons.get(folded(name), usual)
            uses.append(ColumnUse(name=name, use=use or "unused", reason=reason, likely=_LIKELY.get(reason)))
        return uses

    def _decide(self, table: Table) -> None:
        self._decided = True
        if self._encoding is None:
            # Columns beside a corrected label must not take the place of real embeddings, or of texts.
            free = not self._names_embedder and (self._space is None or self._new_space)
            meant = bool(table.numeric or table.chosen or table.types)
            if meant and not free:
                self.warnings["The pool has embeddings, so the columns were not used as features."] = None
            if not free or not (meant or not self._pool.item_count or self._query.mode == "replace"):
                return
        elif follows(self._encoding, table) and not self._is_another_table(self._encoding, table):
            return
        encoding = fit_encoding(table)
        self._left_out = encoding.left_out
        for name in [name for name, reason in encoding.left_out.items() if reason == FREE_TEXT][:1]:
            advice = f"If it is the items' text, name it with {option('text_column')}."
            self.warnings[f"The column {shown(name)} holds text, which the model does not read. {advice}"] = (
                None
            )
        if encoding.features:
            self._encoding, self.made_by = encoding, {"table": encoding.to_json()}
            if _is_wide(table):
                self.made_by["table"]["rows_kept"] = False

    def _is_another_table(self, encoding: Encoding, table: Table) -> bool:
        """The whole pool is sent anew, with other columns."""
        if table.chosen is not None:
            return False
        features, given = set(map(folded, encoding.names)), set(map(folded, table.cells.schema.names))
        new = set(map(folded, table.numeric)) - features - set(map(folded, encoding.left_out))
        if self._query.mode == "replace":
            return bool(new or (features & given and not features <= given))
        return bool(new) and features <= given and table.count >= self._pool.item_count

    def _completes_rows(self, encoding: Encoding, batch: Batch, rows: NDArray[np.int64]) -> bool:
        """Whether the items' `data` can stand in for the columns that the file lacks."""
        sent = {folded(field or name) for name, field in batch.headings.items()}
        lacking = [] if not sent or "data" in sent else [n for n in encoding.names if folded(n) not in sent]
        for position in self._touched if lacking else ():
            if rows[position] >= self._pool.row_count:
                cause = f"it is new, and the file lacks the pool's column {lacking[0]!r}."
                raise invalid_item("missing_column", batch.ids[position], lacking[0], cause)
        if "table" in self.made_by and self.made_by["table"].get("rows_kept", True):
            return True
        if lacking:
            cause = f"the file lacks the column {lacking[0]!r}. A table this wide is updated by whole rows."
            raise invalid_item("missing_column", batch.ids[self._touched[0]], lacking[0], cause)
        return False

    def _stored(self, conn: Connection, field: str, rows: NDArray[np.int64]) -> dict[int, Row]:
        pool = self._pool
        keys = (pool.first_key + rows[(rows >= 0) & (rows < pool.row_count)]).tolist()
        found = item_store.facts(conn, field, pool.version, keys)
        return {key - pool.first_key: value for key, value in found.items()}


def _is_wide(table: Table) -> bool:
    return len(table.numeric) > WIDEST_ROW


def _each(batch: Batch, field: str) -> list[Row | None]:
    return getattr(batch, field) or [None] * len(batch.ids)


def _merged(old: Row, new: Row, replaced: set[str]) -> Row:
    """The old row's order and spelling of names stay."""
    names = {folded(name): name for name in old}
    new = {names.get(folded(name), name): value for name, value in new.items()}
    return {name: value for name, value in old.items() if name in new or folded(name) not in replaced} | new


def _whole_rows(batch: Batch) -> list[Row]:
    """The cells of the batch's table, in the file's order."""
    rows: list[Row] = [{} for _ in batch.ids]
    if (table := batch.table) is None:
        return rows
    skipped = {"text", *(table.numeric if _is_wide(table) else ())}
    for name, array in zip(table.cells.schema.names, table.cells.columns, strict=True):
        for position, value in ({} if name in skipped else json_values(array, name)).items():
            whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
            rows[position][name] = int(value) if whole else value
    # An everyday table may have a column of these names, and its values must not vanish.
    for field in batch.columns.keys() & {"score", "cost"}:
        column = batch.columns[field]
        for position, value in zip(column.at.tolist(), column.values.astype(str).tolist(), strict=True):
            rows[position][field] = float(value)
    return rows
