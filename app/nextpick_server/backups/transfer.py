"""Copies every table from one database to another, of either kind, without holding a table in memory."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, Table

from nextpick_server.core import tables
from nextpick_server.core.errors import SetupError
from nextpick_server.core.postgres import lift_time_limits
from nextpick_server.core.sql import bulk_insert, is_postgres

# Workers check in by themselves, and a request for embeddings ends with its caller's connection.
# An export packages its encoder again.
_TRANSIENT = (tables.workers, tables.embedding_requests, tables.encoders, tables.encoder_parts)
_COPIED = [table for table in tables.metadata.sorted_tables if table not in _TRANSIENT]
_SQLITE_SEQUENCES = sa.table("sqlite_sequence", sa.column("name"), sa.column("seq"))


def copy_all(source: Connection, target: Connection) -> None:
    """Both must have the current schema, and the target no rows."""
    for conn in (source, target):
        if is_postgres(conn):
            lift_time_limits(conn)
            conn.exec_driver_sql("SET LOCAL enable_seqscan = on")
    for table in _COPIED:
        if target.execute(sa.select(sa.literal(1)).select_from(table).limit(1)).first():
            raise SetupError(f"The target database is not empty: it has {table.name}. Nothing was changed.")
    for table in _COPIED:
        bulk_insert(target, table, table.c.keys(), _rows(source, table))
        # The last id may be that of a deleted row, and must not be given out again.
        if table.autoincrement_column is not None and (last := _last_id(source, table)):
            _set_last_id(target, table, last)
    if is_postgres(target):
        target.exec_driver_sql(f"ANALYZE {', '.join(table.name for table in _COPIED)}")


def _rows(conn: Connection, table: Table) -> Iterator[Any]:
    """With JSON as text."""
    driver: Any = conn.connection.driver_connection
    is_json = [isinstance(column.type, sa.JSON) for column in table.c]
    if is_postgres(conn):
        columns = (sa.cast(c, sa.Text) if as_text else c for c, as_text in zip(table.c, is_json, strict=True))
        with driver.cursor() as cursor:
            yield from cursor.stream(str(sa.select(*columns).compile(conn)), binary=True)
        return
    rows = driver.execute(str(sa.select(table).compile(conn)))
    if not any(is_json):
        yield from rows
        return
    for row in rows:
        # SQLite stores a JSON number as a number, and its own cast to text drops digits.
        yield [
            json.dumps(value) if as_text and isinstance(value, int | float) else value
            for value, as_text in zip(row, is_json, strict=True)
        ]


def _postgres_sequence(table: Table) -> sa.ColumnElement[Any]:
    assert table.autoincrement_column is not None
    return sa.func.pg_get_serial_sequence(table.name, table.autoincrement_column.name)


def _last_id(conn: Connection, table: Table) -> int:
    if is_postgres(conn):
        query = sa.select(sa.func.pg_sequence_last_value(_postgres_sequence(table)))
    else:
        # SQLite records it only for tables with AUTOINCREMENT.
        recorded = sa.select(_SQLITE_SEQUENCES.c.seq).where(_SQLITE_SEQUENCES.c.name == table.name)
        highest = sa.select(sa.func.max(table.autoincrement_column))
        query = sa.select(sa.func.coalesce(recorded.scalar_subquery(), highest.scalar_subquery()))
    return int(conn.scalar(query) or 0)


def _set_last_id(conn: Connection, table: Table, last: int) -> None:
    if is_postgres(conn):
        conn.execute(sa.select(sa.func.setval(_postgres_sequence(table), last)))
    else:
        conn.execute(_SQLITE_SEQUENCES.delete().where(_SQLITE_SEQUENCES.c.name == table.name))
        conn.execute(_SQLITE_SEQUENCES.insert().values(name=table.name, seq=last))
