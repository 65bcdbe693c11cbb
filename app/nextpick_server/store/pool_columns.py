"""The description of a pool's columns, and how an item's row is kept in its `data` and `metadata`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.formats.column_kinds import REASON_CODES, use_of
from nextpick.formats.encoding import Encoding
from nextpick.formats.layout import folded, joined_text
from nextpick.images import SIZE_KEYS
from nextpick.schemas.columns import ColumnUse, input_columns, text_parts
from nextpick_server.core import tables
from nextpick_server.core.sql import put_row
from nextpick_server.core.tables import pool_columns
from nextpick_server.store import items as item_store
from nextpick_server.store import layers
from nextpick_server.store.pools import PoolRecord

Row = dict[str, Any]

_ITEMS_TO_INFER_FROM = 50
_MOST_INFERRED = 200


def stored(conn: Connection, pool_id: int) -> list[ColumnUse]:
    query = sa.select(pool_columns.c.description).where(pool_columns.c.pool_id == pool_id)
    return [ColumnUse(**column) for column in conn.scalar(query) or ()]


def save(conn: Connection, pool: PoolRecord, columns: Sequence[ColumnUse]) -> None:
    description = [column.model_dump(exclude_defaults=True) for column in columns]
    put_row(conn, pool_columns, pool_id=pool.id, description=description)


def described(conn: Connection, pool: PoolRecord) -> list[ColumnUse]:
    """Where no file has had columns, such as with JSON bodies, the first items and the vectors tell them."""
    if (columns := stored(conn, pool.id)) or not pool.row_count:
        return columns
    space = layers.embedding(conn, pool)
    encoding = Encoding.of_space(space.meta) if space else None
    columns = [ColumnUse(name="id", use="id", code="by_name")]
    for feature in encoding.features if encoding else ():
        use = "text" if feature.name == "text" else use_of(feature.kind)
        columns.append(ColumnUse(name=feature.name, use=use, code="by_content"))
    for name, reason in encoding.left_out.items() if encoding else ():
        columns.append(ColumnUse(name=name, use="unused", code=REASON_CODES.get(reason), reason=reason))
    keys = range(pool.first_key, pool.first_key + min(pool.row_count, _ITEMS_TO_INFER_FROM))
    found: dict[str, str] = {}
    for _, data, metadata in next(facts(conn, pool.version, keys), ()):
        found |= {name: "shown" for name in data if name not in SIZE_KEYS}
        found |= {name: "unused" for name in metadata if name not in found and name not in ("text", "image")}
    known = {folded(column.name) for column in columns}
    for name, use in list(found.items())[:_MOST_INFERRED]:
        is_content = name in ("text", "image")
        if folded(name) not in known and not (encoding and is_content):
            known.add(folded(name))
            use = name if is_content else "unused" if encoding else use
            columns.append(ColumnUse(name=name, use=use, code="by_name" if is_content else "kept"))
    return columns


def for_card(conn: Connection, pool_id: int, layer_id: int) -> dict[str, Any]:
    """What lets a model of that layer take its inputs under the pool's own names."""
    beside = next((one.meta.get("beside") for one in layers.find(conn, tables.layers.c.id == layer_id)), None)
    return {"beside": beside, "input_columns": input_columns(stored(conn, pool_id))}


def facts(conn: Connection, version: int, keys: Sequence[int]) -> Iterator[list[tuple[int, Row, Row]]]:
    """Each item's key, `data` and `metadata` with its label cells, in runs of a few megabytes."""
    fields = "data", "metadata", "label_cells"
    lengths = [item_store.fact_lengths(conn, field, version, list(keys)) for field in fields]
    for run in item_store.runs(keys, lengths, 4 * item_store.RUN_CHARACTERS):
        data, metadata, cells = (item_store.facts(conn, field, version, run) for field in fields)
        yield [(key, data.get(key) or {}, (metadata.get(key) or {}) | cells.get(key, {})) for key in run]


def whole_row(data: Mapping[str, Any], metadata: Mapping[str, Any], columns: Sequence[ColumnUse]) -> Row:
    """By folded name. A text of one column is kept only in `data`, and the parts of another in `metadata`."""
    row = {folded(name): cell for cells in (metadata, data) for name, cell in cells.items()}
    parts = list(map(folded, text_parts(columns)))
    if parts and (text := data.get("text")) and joined_text(map(row.get, parts)) != text:
        # The text has been sent as a whole since.
        row |= dict.fromkeys(parts) | {parts[0]: text}
    return row
