"""The few statements that Postgres and SQLite spell differently."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.expression import FunctionElement
from sqlalchemy.types import TypeEngine

T = TypeVar("T")

NOT_UNIQUE = (psycopg.errors.UniqueViolation, sqlite3.IntegrityError)
"""What `bulk_insert` raises for a row that is there already."""
_COPY_TYPES: dict[type, str] = {
    sa.BigInteger: "int8",
    sa.Integer: "int4",
    sa.Double: "float8",
    sa.Boolean: "bool",
    sa.Text: "text",
    sa.JSON: "text",
    sa.LargeBinary: "bytea",
}


class Now(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, the only one that all machines share."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now)
def _now(_: Now, compiler: SQLCompiler, **options: Any) -> str:
    if compiler.dialect.name == "postgresql":
        return "date_part('epoch', statement_timestamp())"
    return "((julianday('now') - 2440587.5) * 86400.0)"


_READ_CLOCK = sa.select(Now())


def now(conn: Connection) -> float:
    return conn.execute(_READ_CLOCK).scalar_one()


def is_postgres(conn: Connection) -> bool:
    return conn.dialect.name == "postgresql"


class _List(sa.TypeDecorator[Any]):
    """An array in Postgres, and JSON in SQLite."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, of: type[TypeEngine[Any]]) -> None:
        super().__init__()
        self.of = of

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        return postgresql.ARRAY(self.of) if dialect.name == "postgresql" else sa.Text()

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        return list(value) if dialect.name == "postgresql" else json.dumps(list(value))


class _OneOf(FunctionElement[bool]):
    inherit_cache = True


@compiles(_OneOf)
def _one_of(element: _OneOf, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "postgresql":
        return f"{column} = ANY ({values})"
    return f"{column} IN (SELECT value FROM json_each({values}))"


def among(column: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
    """`column IN values` with one bound parameter, however many values there are."""
    return _OneOf(column, sa.literal(list(values), _list_of(column)))


def one_of(column: ColumnElement[Any], parameter: str = "keys") -> ColumnElement[bool]:
    """Like `among`, for a statement that is built once. Building one takes longer than running it."""
    return _OneOf(column, sa.bindparam(parameter, type_=_list_of(column)))


def _list_of(column: ColumnElement[Any]) -> _List:
    return _List(sa.BigInteger if isinstance(column.type, sa.Integer) else sa.Text)


def exists(conn: Connection, *where: ColumnElement[bool]) -> bool:
    return conn.execute(sa.select(sa.literal_column("1")).where(*where).limit(1)).first() is not None


def count_rows(conn: Connection, *where: ColumnElement[bool]) -> int:
    return conn.execute(sa.select(sa.func.count()).where(*where)).scalar_one()


def upsert(conn: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can take an ON CONFLICT clause."""
    return postgresql.insert(table) if is_postgres(conn) else sqlite.insert(table)


def put_row(conn: Connection, table: Table, **values: Any) -> None:
    """Insert a row, or give these values to the one that has its primary key."""
    changes = {name: value for name, value in values.items() if name not in table.primary_key.c}
    insert = upsert(conn, table).values(values)
    conn.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes))


def advisory_lock(conn: Connection, number: int) -> None:
    """Take turns until the transaction ends. SQLite's writers always do."""
    if is_postgres(conn):
        conn.execute(sa.select(sa.func.pg_advisory_xact_lock(number)))


def bulk_insert(
    conn: Connection, table: Table, columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Insert through the driver, several times faster than SQLAlchemy. Give JSON as text."""
    names = ", ".join(f'"{name}"' for name in columns)
    driver: Any = conn.connection.driver_connection
    if not is_postgres(conn):
        driver.executemany(
            f"INSERT INTO {table.name} ({names}) VALUES ({','.join('?' * len(columns))})", rows
        )
        return
    with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} ({names}) FROM STDIN BINARY") as copy:
        copy.set_types([_COPY_TYPES[type(table.c[name].type)] for name in columns])
        for row in rows:
            copy.write_row(row)


def bulk_select(conn: Connection, query: sa.Select[*tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Fetch through the driver, in Postgres's binary format. JSON columns must be cast to text.

    The query is compiled each time, which costs more than a few rows do.
    """
    compiled = query.compile(conn, compile_kwargs={"render_postcompile": True})
    driver: Any = conn.connection.driver_connection
    if is_postgres(conn):
        cursor = driver.execute(str(compiled), compiled.params, binary=True)
    else:
        values = (compiled.params[name] for name in compiled.positiontup or ())
        cursor = driver.execute(str(compiled), [json.dumps(v) if isinstance(v, list) else v for v in values])
    rows: list[tuple[Any, ...]] = cursor.fetchall()
    return rows


def select_columns(
    conn: Connection, query: sa.Select[*tuple[Any, ...]], *, as_text: int = 0
) -> list[list[Any]]:
    """A list for each column, in no set order. Each comes as one value, which is far faster than rows.

    The last `as_text` columns hold JSON, which is left as text. They must not be null.
    """
    columns = list(query.subquery().c)
    plain = len(columns) - as_text
    gather = sa.func.json_agg if is_postgres(conn) else sa.func.json_group_array
    arrays = (sa.cast(gather(column), sa.Text) for column in columns[:plain])
    lines = (sa.func.aggregate_strings(sa.cast(column, sa.Text), "\n") for column in columns[plain:])
    found = conn.execute(sa.select(*arrays, *lines)).one()
    parsed = [from_json(text or "[]") for text in found[:plain]]
    return parsed + [text.split("\n") if text else [] for text in found[plain:]]


def whole_number(conn: Connection, value: ColumnElement[float]) -> ColumnElement[int]:
    """A positive number, rounded down."""
    return sa.cast(sa.func.floor(value) if is_postgres(conn) else value, sa.BigInteger)


def text_size(conn: Connection, text: ColumnElement[Any]) -> ColumnElement[int]:
    """In bytes or in characters, whichever the database knows sooner."""
    return (sa.func.octet_length if is_postgres(conn) else sa.func.length)(sa.cast(text, sa.Text))


_COMPACT_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def json_text(value: object) -> str | None:
    return None if value is None else _COMPACT_JSON.encode(value)


def slices(values: Sequence[T], size: int = 10_000) -> Iterator[Sequence[T]]:
    for start in range(0, len(values), size):
        yield values[start : start + size]
