"""The `nextpick` command."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from nextpick_tools.cli import (
    backups,
    columns,
    demo,
    goals,
    groups,
    insights,
    items,
    jobs,
    keys,
    label_studio,
    labelling,
    llm,
    model,
    operate,
    pools,
    select,
    simulate,
    suggestions,
    upload,
)
from nextpick_tools.cli.output import Failure, printable

app = typer.Typer(
    help="Find the items most worth a label.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (demo.demo, select.select, simulate.simulate, operate.serve, upload.upload, goals.goal):
    app.command()(command)
app.command()(columns.columns)
app.command("next")(labelling.next_items)
for command in (
    *(labelling.skip, labelling.unskip, labelling.release, pools.erase),
    *(items.items, items.item, items.offer, items.answers),
    *(insights.report, insights.export, insights.review, insights.settle, labelling.reopen, insights.similar),
    *(insights.annotators, jobs.strategies, jobs.timings, jobs.workers, operate.worker, operate.migrate),
    *(backups.backup, backups.restore, backups.move),
):
    app.command()(command)
app.add_typer(pools.app, name="pools")
app.add_typer(pools.classes_app, name="classes")
app.add_typer(groups.app, name="groups")
app.add_typer(labelling.app, name="labels")
app.add_typer(suggestions.app, name="suggestions")
app.add_typer(llm.app, name="llm")
app.add_typer(model.app, name="model")
app.add_typer(jobs.app, name="jobs")
app.add_typer(keys.app, name="keys")
app.add_typer(label_studio.app, name="label-studio")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"nextpick {version('nextpick')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the release.")
    ] = False,
) -> None:
    pass


def _message(error: Exception) -> str | None:
    """For what the user can put right. Anything else is a bug, and keeps its traceback."""
    from nextpick.client.errors import NextpickError
    from nextpick.formats.batch import FormatError
    from nextpick_engine.errors import SelectionError
    from nextpick_server.core.errors import Refusal, SetupError

    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, UnicodeEncodeError):
        return f"{error.object[error.start : error.end]!a} cannot be written as {error.encoding}."
    known = (Failure, NextpickError, FormatError, SelectionError, Refusal, SetupError)
    return str(error) if isinstance(error, known) else None


def main() -> None:
    try:
        app(prog_name="nextpick")
    except Exception as error:
        if (message := _message(error)) is None:
            raise
        sys.exit(f"Error: {printable(message)}")
