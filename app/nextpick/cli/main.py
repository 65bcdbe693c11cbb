"""The `nextpick` command."""

import sys

import typer

from nextpick.cli import keys, operate, simulate
from nextpick_server.errors import Refusal, SetupError

app = typer.Typer(
    help="Find the items most worth a label.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (operate.serve, operate.worker, operate.migrate, simulate.simulate):
    app.command()(command)
app.add_typer(keys.app, name="keys")


def main() -> None:
    try:
        app()
    except (SetupError, Refusal) as error:
        sys.exit(f"Error: {error}")
