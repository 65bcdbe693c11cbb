"""Commands that run the service. They import it only when called, so that `--help` is quick."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

if TYPE_CHECKING:
    from nextpick_server.core.settings import Settings

DataDir = Annotated[
    Path | None,
    Option(
        help="Holds the embedded database, uploads in transit and the worker's cache.",
        show_default="nextpick-data",
    ),
]


def _device_name(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise typer.BadParameter("must be auto, cpu, mps or cuda:N")
    return device


Device = Annotated[str, Option(help="auto, cpu, mps or cuda:N.", callback=_device_name)]


def settings_for(data_dir: Path | None) -> "Settings":
    from pydantic import ValidationError

    from nextpick_server.core.errors import SetupError
    from nextpick_server.core.settings import Settings

    try:
        return Settings() if data_dir is None else Settings(data_dir=data_dir)
    except ValidationError as error:
        first = error.errors()[0]
        name, cause = str(first["loc"][0]).upper(), first["msg"].removeprefix("Value error, ")
        raise SetupError(f"NEXTPICK_{name}: {cause}.") from None


def serve(
    host: Annotated[str, "Anything but loopback needs an API key."] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    data_dir: DataDir = None,
    device: Device = "auto",
) -> None:
    """Run the API. With nothing configured it uses SQLite and a worker process of its own."""
    from nextpick_server.core import logs
    from nextpick_worker.runtime import hosting

    settings = settings_for(data_dir)
    logs.configure(settings.log_level)
    hosting.serve(settings, host, port, device)


def worker(
    device: Device = "auto",
    queue: Annotated[
        list[str] | None,
        Option(help="A queue to serve; repeatable.", show_default="default, and cpu or gpu"),
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Run a worker."""
    from nextpick_server.core import logs
    from nextpick_worker.runtime import hosting

    settings = settings_for(data_dir)
    logs.configure(settings.log_level)
    raise typer.Exit(hosting.work(settings, device, queue or ()))


def migrate(data_dir: DataDir = None) -> None:
    """Bring the database to the current schema."""
    from nextpick_server.core import schema
    from nextpick_server.core.connect import opened

    with opened(settings_for(data_dir), prepare=False) as db:
        schema.migrate(db)
    typer.echo("The database is up to date.")
