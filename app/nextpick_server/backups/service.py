"""A backup is one SQLite file with the service's own schema, whichever database it came from."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.backups.transfer import copy_all
from nextpick_server.core import schema
from nextpick_server.core.db import UNAVAILABLE, Database, first_line
from nextpick_server.core.errors import SetupError
from nextpick_server.core.tables import pools


@dataclass(frozen=True)
class Contents:
    pools: int
    items: int
    labelled: int

    def __str__(self) -> str:
        return f"pools: {self.pools:,}, items: {self.items:,}, labelled: {self.labelled:,}"


def back_up(db: Database, path: Path) -> Contents:
    """One moment of the database, which may be in use. The file appears only once it is whole."""
    if path.exists():
        raise SetupError(f"{path} exists already. A backup never takes the place of a file.")
    with _explained(f"{path} was not written"), _scratch_file(path.parent) as partial:
        with db.read() as source:
            if not sa.inspect(source).has_table(pools.name):
                raise SetupError("There is nothing to back up: the database has no tables.")
            contents = _contents(source)
            if db.is_sqlite:
                _clone(source.connection.driver_connection, partial)
            else:
                _export(source, partial)
        with closing(sqlite3.connect(partial)) as file:
            # Otherwise merely reading it would need two more files beside it.
            file.execute("PRAGMA journal_mode = DELETE")
        # Windows flushes only a file that is open for writing.
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        partial.rename(path)
    return contents


def _export(source: Connection, path: Path) -> None:
    if not schema.is_current(source):
        raise SetupError("The database is at an earlier release's schema. Back it up with that release.")
    with closing(Database(f"sqlite:///{path}")) as file:
        _fill(file, source)


def restore(path: Path, db: Database, scratch: Path) -> Contents:
    """Into a database with no rows, all or nothing. It works on a copy, which it may have to migrate."""
    with _explained("Nothing was restored"), _scratch_file(scratch) as copy:
        try:
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as original:
                if (damage := original.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(damage)
                original.execute("SELECT 1 FROM alembic_version, pools")
                _clone(original, copy)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                raise
            raise SetupError(f"{path} is not a whole backup of nextpick: {error}.") from None
        with closing(Database(f"sqlite:///{copy}")) as file:
            schema.migrate(file)
            with file.read() as source:
                _fill(db, source)
                return _contents(source)


def move(embedded: Path, db: Database, scratch: Path) -> Contents:
    """A restore from the embedded database itself, which nothing may be writing to."""
    if not embedded.is_file():
        raise SetupError(f"There is no embedded database at {embedded}. Name its folder with --data-dir.")
    try:
        with closing(sqlite3.connect(embedded, timeout=0, isolation_level=None)) as probe:
            # In this mode even an idle connection of another process is in the way.
            probe.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise SetupError(f"{embedded} cannot be opened: {error}.") from None
        raise SetupError(
            f"{embedded} is in use. Stop `nextpick serve` first, or its later labels would stay behind."
        ) from None
    return restore(embedded, db, scratch)


def _fill(db: Database, source: Connection) -> None:
    with db.write() as target:
        schema.migrate_within(target)
        copy_all(source, target)


def _clone(source: object, path: Path) -> None:
    assert isinstance(source, sqlite3.Connection)
    with closing(sqlite3.connect(path)) as target:
        source.backup(target)


def _contents(conn: Connection) -> Contents:
    sums = (sa.func.coalesce(sa.func.sum(column), 0) for column in pools.c["item_count", "labelled_count"])
    query = sa.select(sa.func.count(), *sums).where(pools.c.name.is_not(None))
    return Contents(*map(int, conn.execute(query).one()))


@contextmanager
def _scratch_file(folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".nextpick-", dir=folder) as name:
        path = Path(name) / "backup.db"
        path.touch(0o600)
        yield path


@contextmanager
def _explained(outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"{outcome}: {error.strerror}.") from None
    except UNAVAILABLE as error:
        raise SetupError(f"{outcome}: {first_line(error)}.") from None
