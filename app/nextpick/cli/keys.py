"""Commands for API keys. They work on the database itself, so they need no key."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextpick.cli.operate import DataDir, settings_for

if TYPE_CHECKING:
    from sqlalchemy import Connection

app = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


@contextmanager
def _transaction(data_dir: Path | None) -> Iterator["Connection"]:
    from nextpick_worker.hosting import opened

    with opened(settings_for(data_dir)) as db, db.write() as conn:
        yield conn


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what the key is for. The labels' history shows it.")],
    scope: Annotated[list[str], typer.Option(help="read, annotate, write or admin; repeatable.")],
    pool: Annotated[list[str] | None, typer.Option(help="Tie the key to this pool; repeatable.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Print a new key. From the first key on, every request needs one."""
    from nextpick_server.keys import service
    from nextpick_server.keys.service import Scope

    if not set(scope) <= set(Scope):
        raise typer.BadParameter(f"must be one of {', '.join(Scope)}", param_hint="--scope")
    if not name.isprintable() or not 1 <= len(name) <= 200:
        raise typer.BadParameter("must be 1 to 200 printable characters", param_hint="NAME")
    with _transaction(data_dir) as conn:
        secret = service.create(conn, name, [Scope(given) for given in scope], pool or None)
    typer.echo(secret)
    typer.echo("Keep it now: only its digest is stored.", err=True)


@app.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """Show the keys, without their secrets."""
    from nextpick_server.keys import service

    with _transaction(data_dir) as conn:
        keys = service.list_all(conn)
    typer.echo("id\tname\tscopes\tpools\tcreated\tstate")
    for key in keys:
        created = f"{datetime.fromtimestamp(key.created_at, UTC):%Y-%m-%d}"
        state = "active" if key.revoked_at is None else "revoked"
        typer.echo(
            "\t".join([key.id, key.name, ",".join(key.scopes), ",".join(key.pools or ["*"]), created, state])
        )


@app.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="ID")], data_dir: DataDir = None) -> None:
    """Make a key useless from the next request on."""
    from nextpick_server.keys import service

    with _transaction(data_dir) as conn:
        service.revoke(conn, key_id)
    typer.echo(f"Revoked {key_id}.")
