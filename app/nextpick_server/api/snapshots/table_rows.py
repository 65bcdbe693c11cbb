"""Reads a snapshot's rows by the pool's columns: joins them with the stored cells, and makes vectors."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.formats.batch import Batch, Column, Table
from nextpick.formats.column_kinds import FREE_TEXT, fit_encoding, kind_of
from nextpick.formats.encoding import Encoding, Feature
from nextpick.formats.label_cells import is_mark, without_unlabelled
from nextpick.formats.layout import column_types, folded, is_id_name
from nextpick.formats.limits import DEFAULT_LIMITS, items_per_batch
from nextpick.formats.options import option
from nextpick.formats.row_vectors import encode_sparse_rows
from nextpick.formats.values import check_json, shown
from nextpick.images import SIZE_KEYS
from nextpick.schemas.columns import PLAIN_USES, ColumnUse, features, features_beside, has_content, text_parts
from nextpick.schemas.snapshots import SnapshotQuery
from nextpick_server.api.snapshots import description
from nextpick_server.api.snapshots.arrangement import Arrangement, each, is_wide, merged, table_cells
from nextpick_server.api.snapshots.description import Columns
from nextpick_server.core.errors import Invalid, invalid_item
from nextpick_server.store import items as item_store
from nextpick_server.store import layers, pool_columns
from nextpick_server.store.pool_columns import Row
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.embedding.models import AUTO

_HAS_EMBEDDINGS = "The pool has embeddings, so the columns were not used as features."


class TableRows:
    def __init__(self, conn: Connection, pool: PoolRecord, query: SnapshotQuery) -> None:
        self.warnings: dict[str, str] = {}
        """Each with its code."""
        self._pool, self._query = pool, query
        self._space = layers.embedding(conn, pool)
        self._meta = meta = self._space.meta if self._space else {}
        self._new_space = query.embedding_space not in (None, meta.get("space"))
        self._names_embedder = pool.settings.embedder not in (None, AUTO)
        self.encoding = None if self._names_embedder or self._new_space else Encoding.of_space(meta)
        self.made_by: dict[str, Any] = {"table": meta["table"]} if "table" in meta else {}
        """What the vectors' layer says of the encoding."""
        may_have = pool.row_count and (self._space is None or "embedder" in meta)
        self._beside = features_beside(pool_columns.stored(conn, pool.id)) if may_have else {}
        self.before = self.after = Arrangement([])
        self.is_described = False
        """Nothing is read or written of the description unless the snapshot has columns."""
        self.moves_cells = self.refits = self.drops_vectors = False
        """What the pool's stored items need, since the description has changed."""
        self.only_moved: set[int] = set()
        """The items of the last batch whose `data` differs for that reason alone."""
        self._headings: dict[str, str | None] = {}
        self._touched: list[int] = []

    @property
    def columns(self) -> Columns:
        return list(self.after.columns)

    @property
    def changes_inputs(self) -> bool:
        """Whether a model of the pool's earlier items would now read other columns."""
        inputs = [(one.parts, features(one.columns)) for one in (self.before, self.after)]
        return bool(self._pool.row_count) and (inputs[0] != inputs[1] or self.drops_vectors)

    def new_label_column(self, uses: Mapping[str, str]) -> str | None:
        """One whose cells are stored with the items."""
        plain = {folded(column.name) for column in self.before.columns if column.use in (*PLAIN_USES, "text")}
        plain |= {folded(name) for name, use in uses.items() if use == "label"}
        return next(
            (c.name for c in self.after.columns if c.use == "label" and folded(c.name) in plain), None
        )

    def without_marks(self, batch: Batch, names: Iterable[str]) -> Batch:
        """Without the labels that mean none, if one of `names` is a label column that has such."""
        keys = set(map(folded, names))
        marks = [c.unlabelled for c in self.after.columns if c.unlabelled and folded(c.name) in keys]
        # A mark that has been declared a class since is one.
        kept = [one for own in marks[:1] for one in own.split(",") if not self._is_class(one)]
        return without_unlabelled(batch, ",".join(kept) or None)

    def _is_class(self, mark: str) -> bool:
        is_asked = is_mark(mark, self._query.unlabelled)
        return not is_asked and any(is_mark(name, mark) for name in self._pool.classes)

    def describe(self, conn: Connection, batch: Batch) -> None:
        if not self.is_described and (batch.headings or batch.table or batch.numbered):
            self._load(conn)
            if batch.table and not batch.headings:
                batch = replace(batch, headings=dict.fromkeys(batch.table.cells.schema.names))
            columns = description.after_file(self.columns, batch)
            self._settle(description.with_marks(columns, batch.headings, batch.unlabelled), batch)
            self._point_to_an_id(batch)
        elif new := {name: f for name, f in batch.headings.items() if name not in self._headings}:
            # In JSON a key may first come in a later item.
            new = {
                name: f for name, f in new.items() if folded(name) not in description.by_name(self.columns)
            }
            self.after = Arrangement(description.after_file(self.columns, replace(batch, headings=new)))
        self._headings |= batch.headings

    def _point_to_an_id(self, batch: Batch) -> None:
        names = [
            name
            for name, field in batch.headings.items()
            if field is None and "id" not in batch.headings.values()
        ]
        likely = [name for name in names if is_id_name(name, surely=True)] or list(filter(is_id_name, names))
        for name in likely[:1]:
            advice = f"If {shown(name)} holds the ids, name it with {option('id_column')}."
            self.warnings[f"The file has no column 'id', so its rows are numbered. {advice}"] = "likely_id"

    def correct(self, conn: Connection, uses: Mapping[str, str]) -> None:
        self._load(conn)
        columns = description.after_correction(self.columns, uses)
        self._settle(description.with_marks(columns, uses, self._query.unlabelled), None)
        for message in self.warnings:
            raise Invalid("invalid_request", message, field="uses")
        self._headings = {column.name: None for column in self.columns}

    def _load(self, conn: Connection) -> None:
        self.before = self.after = Arrangement(pool_columns.described(conn, self._pool))
        self.is_described = True

    def _settle(self, columns: Columns, batch: Batch | None) -> None:
        before, table = self.before.columns, batch and batch.table
        if has_content(columns) and not has_content(before):
            # Beside a text, only the columns that someone asks for are features.
            columns = description.without_features(columns, keep_chosen=True)
        if table and not has_content(columns) and self._is_fitted_to(table, columns):
            columns = self._fitted_to(table, columns)
        elif _inputs(columns) != _inputs(before) or self._hashes_anew(columns, corrected=batch is None):
            columns = self._with_other_inputs(columns, batch)
        self.after = Arrangement(columns)
        self.moves_cells = bool(self._pool.row_count) and self.after.moves_cells_of(self.before)

    def _hashes_anew(self, columns: Columns, *, corrected: bool) -> bool:
        """A text whose words are hashed keeps its vectors, until it changes or the pool is corrected."""
        is_hashed = self.encoding is not None and has_content(columns)
        return is_hashed and (corrected or text_parts(columns) != self.before.parts)

    def _is_fitted_to(self, table: Table, columns: Columns) -> bool:
        """Whether this file decides the encoding, as a first one does."""
        if self.encoding is not None and not has_content(self.before.columns):
            has_no_rows = not self._keeps_rows and features(columns) != features(self.before.columns)
            return has_no_rows or self._is_another_table(self.encoding, table)
        # Columns beside a corrected label must not take the place of real embeddings, or of texts.
        was_embedded = has_content(self.before.columns) and self._meta.keys() & {"embedder", "table"}
        free = not self._names_embedder and (self._space is None or self._new_space or bool(was_embedded))
        meant = bool(table.numeric or table.chosen or table.types)
        if meant and not free:
            self.warnings[_HAS_EMBEDDINGS] = "has_embeddings"
        return free and (meant or not self._pool.item_count or self._query.mode == "replace")

    def _fitted_to(self, table: Table, columns: Columns) -> Columns:
        given = {*map(folded, table.cells.schema.names)} - {*map(folded, column_types(table.types))}
        earlier = [
            f"{column.name}:{kind_of(column.use)}"
            for column in columns
            if column.code == "chosen" and column.use in PLAIN_USES and folded(column.name) in given
        ]
        encoding = fit_encoding(replace(table, types=",".join(filter(None, [*earlier, table.types])) or None))
        for name in [name for name, reason in encoding.left_out.items() if reason == FREE_TEXT][:1]:
            advice = f"If it is the items' text, name it with {option('text_column')}."
            message = f"The column {shown(name)} holds text, which the model does not read. {advice}"
            self.warnings[message] = "unread_text"
        if encoding.features:
            self.encoding, self.made_by = encoding, {"table": encoding.to_json()}
            if is_wide(table):
                self.made_by["table"]["rows_kept"] = False
        elif self.encoding is not None:
            raise _nothing_left()
        return description.with_encoding(columns, encoding)

    def _with_other_inputs(self, columns: Columns, batch: Batch | None) -> Columns:
        """The model is to read other columns than before."""
        is_content, sent = has_content(columns), batch is not None and "embedding" in batch.columns
        uploaded = sent or (self._space is not None and self._meta.keys().isdisjoint(("embedder", "table")))
        if features(columns) and (uploaded or (self._names_embedder and not is_content)):
            self.warnings[_HAS_EMBEDDINGS] = "has_embeddings"
            return description.without_features(columns)
        if features(columns) and is_content and not self._pool.task.labels_whole_items:
            message = f"The model of a {self._pool.task.name} pool reads no further columns."
            self.warnings[message] = "features_not_read"
            return description.without_features(columns)
        if not is_content and not features(columns) and not uploaded:
            raise _nothing_left()
        if "table" in self._meta and not self._keeps_rows and not sent:
            detail = (
                "A table this wide is kept only as vectors. Upload all its rows again to change a column."
            )
            raise Invalid("incomplete_space", detail, field="embedding")
        self.refits = bool(features(columns))
        if self.is_embedded(columns) or not self.refits:
            self.drops_vectors = self.encoding is not None and not sent
            self.encoding = None
        return columns

    def is_embedded(self, columns: Columns) -> bool:
        """Then a worker joins the features with the embedding. Without an embedder, words are hashed."""
        return has_content(columns) and self._pool.settings.embedder is not None

    @property
    def _keeps_rows(self) -> bool:
        return bool(self.made_by.get("table", {}).get("rows_kept", True))

    def _is_another_table(self, encoding: Encoding, table: Table) -> bool:
        """The whole pool is sent anew, with other columns."""
        if table.chosen is not None:
            return False
        used, given = set(map(folded, encoding.names)), set(map(folded, table.cells.schema.names))
        settled = {folded(column.name) for column in self.before.columns if column.code != "new"}
        new = set(map(folded, table.numeric)) - settled
        if self._query.mode == "replace":
            return bool(new or (used & given and not used <= given))
        return bool(new) and used <= given and table.count >= self._pool.item_count

    def joined(self, conn: Connection, batch: Batch, rows: NDArray[np.int64]) -> Batch:
        """With the whole row in `data` and `metadata`. A column takes the place of its namesake alone."""
        used = set(map(folded, self.encoding.names)) if self.encoding else set()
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
        visible = columns & self.after.visible
        if self.after.is_table and batch.table:
            visible = {folded(name) for name in batch.table.cells.schema.names} | {"score", "cost"}
        metadata = table_cells(batch)
        joined: dict[str, Any] = {}
        if columns or parts or self.moves_cells:
            metadata = [
                row | own if own else row for own, row in zip(each(batch, "metadata"), metadata, strict=True)
            ]
            joined["metadata"] = list(metadata)
        if visible or parts or batch.data or self.moves_cells:
            names = {name for name in set().union(*metadata) if folded(name) in visible}
            seen = (
                row if row.keys() <= names else {k: row[k] for k in row if k in names} for row in metadata
            )
            joined["data"] = [
                row | own if own else row for own, row in zip(each(batch, "data"), seen, strict=True)
            ]
        stored = self._stored(conn, list(joined), rows)
        replaced = {"metadata": columns | parts, "data": visible & columns}
        # Another image has another size.
        replaced["data"] |= {*SIZE_KEYS} if "image" in fields else set()
        blank = [None] * len(rows)
        for field, values in joined.items():
            # A column that holds the whole object replaces it, as in a JSON snapshot.
            old = {} if field in fields else stored[field]
            for position, row in enumerate(rows.tolist()):
                if row in old:
                    values[position] = merged(old[row], values[position], replaced[field])
                if (
                    parts
                    and field == "data"
                    and (text := self.after.text_of(joined["metadata"][position] or {}))
                ):
                    values[position] = values[position] | {"text": text}
                if row not in old and not values[position]:
                    values[position] = None
                is_checked = field == "data" and values[position] is joined.get("metadata", blank)[position]
                if (batch.table or row in old) and not is_checked:
                    check_json(values[position], batch.ids[position], field, DEFAULT_LIMITS)
        self.only_moved = {
            self._pool.first_key + row
            for row, data in zip(rows.tolist(), joined["data"] if self.moves_cells else (), strict=False)
            if stored["data"].get(row) == data
        }
        return replace(batch, **joined)

    def metadata_facts(self, conn: Connection, metadata: list[Row | None]) -> dict[str, list[Row | None]]:
        """The items' `metadata` as it is stored, which is apart from their `label_cells`."""
        names = self.after.later_labels
        if not self.is_described and self._pool.row_count:
            names = Arrangement(pool_columns.stored(conn, self._pool.id)).later_labels
        # A column that is no longer the label has its cells in the metadata again.
        blank: Row | None = {} if self.before.later_labels - names else None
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
        parts = set(map(folded, names)) & set(map(folded, self.after.parts))
        if len(self.after.parts) < 2 or not parts:
            return batch, set()
        if len(names) == 1:
            texts = ((data or {}).get("text") for data in each(batch, "data"))
            pairs = zip(each(batch, "metadata"), texts, strict=True)
            batch = replace(batch, metadata=[(own or {}) | ({names[0]: t} if t else {}) for own, t in pairs])
        return batch, parts

    def _stored(
        self, conn: Connection, fields: list[str], rows: NDArray[np.int64]
    ) -> dict[str, dict[int, Row]]:
        pool = self._pool
        keys = (pool.first_key + rows[(rows >= 0) & (rows < pool.row_count)]).tolist()
        whole = keys if self.moves_cells else []
        found = {
            field: {} if whole else item_store.facts(conn, field, pool.version, keys) for field in fields
        }
        for key, data, metadata in chain.from_iterable(pool_columns.facts(conn, pool.version, whole)):
            found["data"][key], found["metadata"][key] = self.after.rearranged(data, metadata, self.before)
        return {
            field: {key - pool.first_key: row for key, row in own.items()} for field, own in found.items()
        }

    def encoded(self, batch: Batch, rows: NDArray[np.int64]) -> Iterator[tuple[Batch, NDArray[np.int64]]]:
        """The vectors of the items whose features `joined` has just seen, with their rows."""
        encoding, table = self.encoding, batch.table
        if encoding is None:
            self._check_cells(batch)
        if encoding is None or self.refits or not self._touched or "embedding" in batch.columns:
            return
        given = {*map(folded, table.cells.schema.names)} if table else set()
        lacking = [name for name in encoding.names if folded(name) not in given]
        if lacking and not self._completes_rows(encoding, batch, rows):
            return
        step, data = items_per_batch(4 * encoding.dimension), each(batch, "data")
        for start in range(0, len(self._touched), step):
            at = self._touched[start : start + step]
            ids = [batch.ids[position] for position in at]
            if table and not lacking and len(self.after.parts) < 2:
                found = encoding.encode_table(table.cells.take(at), ids)
            else:
                found = encode_sparse_rows(encoding.features, (data[position] for position in at), ids)
            yield Batch(ids, {"embedding": Column(np.arange(len(ids)), found)}), rows[at]

    def _check_cells(self, batch: Batch) -> None:
        """A worker encodes the features beside a text, when it is too late to refuse the file."""
        uses = features(self.after.columns) if self.is_described else self._beside
        strict = [
            Feature(name, use.partition("_")[0], day_first=use == "date_dmy")  # type: ignore[arg-type]
            for name, use in uses.items()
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
        if "table" in self.made_by and self._keeps_rows:
            return True
        if lacking:
            cause = f"the file lacks the column {lacking[0]!r}. A table this wide is updated by whole rows."
            raise invalid_item("missing_column", batch.ids[self._touched[0]], lacking[0], cause)
        return False

    def uses(self) -> Columns:
        """Of the snapshot's own columns."""
        known = description.by_name(self.columns)
        return [
            (known.get(folded(name)) or description.column(name, field or "unused", "by_name")).model_copy(
                update={"name": name}
            )
            for name, field in self._headings.items()
        ]


def _inputs(columns: Sequence[ColumnUse]) -> tuple[bool, dict[str, str]]:
    return has_content(columns), features(columns)


def _nothing_left() -> Invalid:
    detail = "No column would be left for the model to read. Choose the text, or at least one feature."
    return Invalid("nothing_to_learn_from", detail, field="uses")
