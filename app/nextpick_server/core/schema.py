"""Brings a database to the current schema, and refuses one that is at another."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from nextpick_server.core.db import Database
from nextpick_server.core.errors import SetupError
from nextpick_server.core.postgres import lift_time_limits
from nextpick_server.core.sql import advisory_lock, is_postgres

_MIGRATION_LOCK = 0x6E700001


def alembic_config(conn: Connection) -> Config:
    config = Config(attributes={"connection": conn})
    config.set_main_option("script_location", str(files("nextpick_migrations")).replace("%", "%%"))
    return config


def is_current(conn: Connection) -> bool:
    """Whether the schema is this release's. Raises if it is a later release's."""
    scripts = ScriptDirectory.from_config(alembic_config(conn))
    revision = MigrationContext.configure(conn).get_current_revision()
    if revision is not None and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise SetupError(
            f"The database has schema {revision}, from a newer release of nextpick. "
            "It was left untouched: upgrade nextpick."
        )
    return revision == scripts.get_current_head()


def migrate(db: Database) -> None:
    with db.write() as conn:
        migrate_within(conn)


def migrate_within(conn: Connection) -> None:
    if is_postgres(conn):
        lift_time_limits(conn)
    advisory_lock(conn, _MIGRATION_LOCK)
    if not is_current(conn):
        command.upgrade(alembic_config(conn), "head")


def prepare(db: Database) -> None:
    """Make sure of the schema at start-up. Only an embedded database is migrated unasked."""
    with db.read() as conn:
        if is_current(conn):
            return
    if not db.is_sqlite:
        raise SetupError("The database's schema is missing or out of date: run `nextpick migrate`.")
    migrate(db)
