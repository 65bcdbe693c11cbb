"""What a snapshot does to the description of a pool's columns, and to the encoding of its table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from nextpick.formats.batch import Batch, Table
from nextpick.formats.column_kinds import FREE_TEXT, fit_encoding, kind_of
from nextpick.formats.encoding import Encoding
from nextpick.formats.label_cells import means_unlabelled, without_unlabelled
from nextpick.formats.layout import column_types, folded, is_id_name
from nextpick.formats.options import option
from nextpick.formats.values import shown
from nextpick.schemas.columns import PLAIN_USES, ColumnUse, features, features_beside, has_content, text_parts
from nextpick.schemas.snapshots import SnapshotQuery
from nextpick_server.api.snapshots import description
from nextpick_server.api.snapshots.arrangement import Arrangement, is_wide
from nextpick_server.api.snapshots.description import Columns
from nextpick_server.core.errors import Invalid
from nextpick_server.store import layers, pool_columns
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.embedding.models import AUTO

_HAS_EMBEDDINGS = "The pool has embeddings, so the columns were not used as features."


class ColumnPlan:
    """`before` and `after` are the columns as the pool has them, and as it will have them."""

    def __init__(self, conn: Connection, pool: PoolRecord, query: SnapshotQuery) -> None:
        self.warnings: dict[str, str] = {}
        """Each message with its notice's code."""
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
        self._headings: dict[str, str | None] = {}

    @property
    def columns(self) -> Columns:
        return list(self.after.columns)

    @property
    def features(self) -> dict[str, str]:
        """Each feature column's use. For a snapshot without columns, those beside the pool's text."""
        return features(self.after.columns) if self.is_described else self._beside

    @property
    def changes_inputs(self) -> bool:
        """Whether a model of the pool's earlier items would now read other columns."""
        inputs = [(one.parts, features(one.columns)) for one in (self.before, self.after)]
        return bool(self._pool.row_count) and (inputs[0] != inputs[1] or self.drops_vectors)

    def new_label_column(self, uses: Mapping[str, str]) -> str | None:
        """A column that becomes the label, and whose cells are stored with the items already."""
        plain = {folded(column.name) for column in self.before.columns if column.use in (*PLAIN_USES, "text")}
        plain |= {folded(name) for name, use in uses.items() if use == "label"}
        return next(
            (c.name for c in self.after.columns if c.use == "label" and folded(c.name) in plain), None
        )

    def without_placeholders(self, batch: Batch, names: Iterable[str]) -> Batch:
        """If one of `names` is a label column, drop the labels that it uses for "no label", such as -1."""
        keys = set(map(folded, names))
        placeholders = [c.unlabelled for c in self.after.columns if c.unlabelled and folded(c.name) in keys]
        # A placeholder that has been declared a class since is one.
        kept = [one for own in placeholders[:1] for one in own.split(",") if not self._is_class(one)]
        return without_unlabelled(batch, ",".join(kept) or None)

    def _is_class(self, placeholder: str) -> bool:
        is_asked = means_unlabelled(placeholder, self._query.unlabelled)
        return not is_asked and any(means_unlabelled(name, placeholder) for name in self._pool.classes)

    def describe(self, conn: Connection, batch: Batch) -> None:
        if not self.is_described and (batch.headings or batch.table or batch.numbered):
            self._load(conn)
            if batch.table and not batch.headings:
                batch = replace(batch, headings=dict.fromkeys(batch.table.cells.schema.names))
            columns = description.after_file(self.columns, batch)
            self._settle(description.with_placeholders(columns, batch.headings, batch.unlabelled), batch)
            self._point_to_an_id(batch)
        elif new := {name: f for name, f in batch.headings.items() if name not in self._headings}:
            # In JSON a key may first come in a later item.
            new = {
                name: f for name, f in new.items() if folded(name) not in description.by_name(self.columns)
            }
            self.after = Arrangement(description.after_file(self.columns, replace(batch, headings=new)))
        self._headings |= batch.headings

    def _point_to_an_id(self, batch: Batch) -> None:
        if "id" in batch.headings.values():
            return
        names = [name for name, field in batch.headings.items() if field is None]
        likely = [name for name in names if is_id_name(name, surely=True)] or list(filter(is_id_name, names))
        for name in likely[:1]:
            advice = f"If {shown(name)} holds the ids, name it with {option('id_column')}."
            self.warnings[f"The file has no column 'id', so its rows are numbered. {advice}"] = "likely_id"

    def correct(self, conn: Connection, uses: Mapping[str, str]) -> None:
        self._load(conn)
        columns = description.after_correction(self.columns, uses)
        self._settle(description.with_placeholders(columns, uses, self._query.unlabelled), None)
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
            has_no_rows = not self.keeps_rows and features(columns) != features(self.before.columns)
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
        if "table" in self._meta and not self.keeps_rows and not sent:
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
    def keeps_rows(self) -> bool:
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

    def uses(self) -> Columns:
        """The description of just those columns that the snapshot has, spelled as it spells them."""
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
