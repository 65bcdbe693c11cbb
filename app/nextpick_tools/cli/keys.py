"""Commands for API keys. They work on the database itself, so they need no key."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from nextpick_tools.cli.commands import Commands
from nextpick_tools.cli.operate import DataDir, settings_for
from nextpick_tools.cli.output import confirm

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from nextpick_server.core.settings import Settings

app = Commands("Make, list and revoke API keys.")


@contextmanager
def _transaction(settings: "Settings", *, create: bool = False) -> Iterator["Connection"]:
    from nextpick_server.core.connect import opened

    with opened(settings, create=create) as db, db.write() as conn:
        yield conn


@app.command()
def create(
    name: Annotated[str, Argument(help="Who or what the key is for. The labels' history shows it.")],
    scope: Annotated[list[str], "read, annotate, write or admin; repeatable."],
    pool: Annotated[list[str] | None, "Tie the key to this pool; repeatable."] = None,
    data_dir: DataDir = None,
    annotator: Annotated[
        str | None, "Tie the key to this annotator. An annotate key is tied to NAME by default."
    ] = None,
    any_annotator: Annotated[bool, "Let it act under any name, as a platform's key does."] = False,
    same_person: Annotated[bool, "The annotator has a key already, and is to get another."] = False,
) -> None:
    """Print a new key. From the first key on, every request needs one."""
    from pydantic import ValidationError

    from nextpick.schemas.keys import KeyIn
    from nextpick_server.core.errors import Conflict
    from nextpick_server.store import keys as key_store

    if annotator is not None and any_annotator:
        raise typer.BadParameter("cannot go with --any-annotator", param_hint="--annotator")
    fields = {"name": name, "scopes": list(dict.fromkeys(scope)), "pools": pool or None}
    if annotator is not None or any_annotator:
        fields["annotator"] = annotator
    try:
        key = KeyIn.model_validate(fields)
    except ValidationError as error:
        field, cause = (first := error.errors()[0])["loc"][0], first["msg"].removeprefix("Value error, ")
        if field == "pools":
            cause = f"no pool can be named {first['input']!r}. Repeat the flag for several pools"
        flag = "NAME" if field == "name" else f"--{field}".removesuffix("s")
        raise typer.BadParameter(cause, param_hint=flag) from None
    settings = settings_for(data_dir)

    def store(same_person: bool) -> str:
        with _transaction(settings, create=True) as conn:
            return key_store.create(
                conn, key.name, key.scopes, key.pools, key.annotator, same_person=same_person
            )

    try:
        secret = store(same_person)
    except Conflict:
        confirm(
            f"{key.annotator} has a key already, and two people of one name would overwrite each other's "
            "labels. Make another key for the same person?",
            "--same-person",
        )
        secret = store(same_person=True)
    typer.echo(secret)
    # From the wrong folder, the key would go to a new database and leave the service open.
    place = settings.embedded_database() if settings.database_url is None else "the database"
    typer.echo(f"Keep it now: {place} has only its digest.", err=True)


@app.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """Show the keys, without their secrets."""
    from nextpick_server.store import keys as key_store

    with _transaction(settings_for(data_dir)) as conn:
        keys = key_store.list_all(conn)
    typer.echo("id\tname\tscopes\tpools\tcreated\tstate\tannotator")
    for key in keys:
        created = f"{datetime.fromtimestamp(key.created_at, UTC):%Y-%m-%d}"
        state = "active" if key.revoked_at is None else "revoked"
        scopes, pools = ",".join(key.scopes), ",".join(["*"] if key.pools is None else key.pools)
        typer.echo("\t".join([key.id, key.name, scopes, pools, created, state, key.annotator or "*"]))


@app.command()
def revoke(
    key_id: Annotated[str, Argument(metavar="ID", help="From `keys list`, or the key itself.")],
    data_dir: DataDir = None,
) -> None:
    """Make a key useless from the next request on."""
    from nextpick_server.store import keys as key_store

    key_id = key_store.id_of(key_id)
    with _transaction(settings_for(data_dir)) as conn:
        key_store.revoke(conn, key_id)
    typer.echo(f"Revoked {key_id}.")
