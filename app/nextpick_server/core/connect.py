"""Opens the database for a command, and says in one line what an operator has to put right."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

import psycopg
import sqlalchemy as sa

from nextpick_server.core import schema
from nextpick_server.core.db import Database, first_line
from nextpick_server.core.errors import SetupError
from nextpick_server.core.settings import Settings

# SQL_ASCII stores whatever bytes it is given.
_WHOLE_ENCODINGS = ("UTF8", "SQL_ASCII")


@contextmanager
def opened(settings: Settings, *, prepare: bool = True, create: bool = True) -> Iterator[Database]:
    """`prepare` makes sure of the schema. Without `create`, a missing embedded database is an error."""
    if not create and settings.database_url is None and not settings.embedded_database().is_file():
        raise SetupError(
            f"There is no embedded database at {settings.embedded_database()}. "
            "Name its folder with --data-dir, or set NEXTPICK_DATABASE_URL."
        )
    with closing(Database(settings.resolved_database_url(), settings.database_silence_seconds)) as db:
        _try_out(db)
        try:
            if prepare:
                schema.prepare(db)
            yield db
        except sa.exc.ProgrammingError as error:
            if not isinstance(error.orig, psycopg.errors.InsufficientPrivilege):
                raise
            raise SetupError(
                f"Postgres says: {first_line(error)}. Connect as the user who owns the database."
            ) from None


def _try_out(db: Database) -> None:
    try:
        with db.read() as conn:
            encoding = "UTF8" if db.is_sqlite else conn.exec_driver_sql("SHOW server_encoding").scalar()
    except (sa.exc.DBAPIError, psycopg.Error, sqlite3.Error) as error:
        raise SetupError(f"The database cannot be opened: {first_line(error)}") from None
    if encoding not in _WHOLE_ENCODINGS:
        raise SetupError(
            f"The database's encoding, {encoding}, cannot hold every text. Create one with ENCODING 'UTF8'."
        )
