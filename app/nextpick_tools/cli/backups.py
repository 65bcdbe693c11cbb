"""Commands that copy a whole installation."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from nextpick_tools.cli.operate import DataDir, settings_for


def backup(
    file: Annotated[Path, Argument(help="The file to write. It must not exist.")],
    data_dir: DataDir = None,
) -> None:
    """Copy the whole database into one file. The service may be running."""
    from nextpick_server.backups import service
    from nextpick_server.core.connect import opened

    with opened(settings_for(data_dir), prepare=False, create=False) as db:
        typer.echo(f"Wrote {file} ({service.back_up(db, file)}).")


def restore(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="Made by `nextpick backup`.")],
    data_dir: DataDir = None,
) -> None:
    """Fill an empty database, SQLite or Postgres, from a backup."""
    from nextpick_server.backups import service
    from nextpick_server.core.connect import opened

    settings = settings_for(data_dir)
    with opened(settings, prepare=False) as db:
        typer.echo(f"Restored {file} ({service.restore(file, db, settings.folder())}).")


def move(data_dir: DataDir = None) -> None:
    """Copy a stopped embedded installation into the empty database at NEXTPICK_DATABASE_URL."""
    from nextpick_server.backups import service
    from nextpick_server.core.connect import opened
    from nextpick_server.core.errors import SetupError

    settings = settings_for(data_dir)
    if settings.database_url is None:
        raise SetupError("Set NEXTPICK_DATABASE_URL to the Postgres database to move to.")
    embedded = settings.embedded_database()
    with opened(settings, prepare=False) as db:
        typer.echo(f"Copied {embedded} ({service.move(embedded, db, settings.folder())}).")
    typer.echo("Keep NEXTPICK_DATABASE_URL set from now on. The old file is still there, and can be deleted.")
