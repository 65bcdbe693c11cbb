"""The `nextpick` command."""

import atexit
import gc
import sys
from importlib.metadata import version
from typing import Annotated

import typer
from typer import Option

from nextpick_tools.cli import (
    backups,
    columns,
    demo,
    goals,
    groups,
    items,
    jobs,
    keys,
    label_studio,
    labels,
    llm,
    model,
    operate,
    pools,
    queue,
    report,
    review,
    select,
    simulate,
    suggestions,
    upload,
)
from nextpick_tools.cli.commands import Command, Commands
from nextpick_tools.cli.output import Failure, printable
from nextpick_tools.simulation.errors import SimulationError

app = Commands(
    "Find the items most worth a label.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_COMMANDS: tuple[Command, ...] = (
    *(demo.demo, select.select, simulate.simulate, operate.serve, upload.upload, goals.goal, columns.columns),
    *(queue.next, queue.skip, queue.unskip, queue.release, pools.erase),
    *(items.items, items.item, items.offer, items.answers, items.similar, items.export),
    *(report.report, review.review, review.settle, review.reopen, review.annotators),
    *(jobs.strategies, jobs.timings, jobs.workers, operate.worker, operate.migrate),
    *(backups.backup, backups.restore, backups.move),
)
for command in _COMMANDS:
    app.command()(command)
app.add_typer(pools.app, name="pools")
app.add_typer(pools.classes_app, name="classes")
app.add_typer(groups.app, name="groups")
app.add_typer(labels.app, name="labels")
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
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the release.")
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
    known = (Failure, NextpickError, FormatError, SelectionError, SimulationError, Refusal, SetupError)
    return str(error) if isinstance(error, known) else None


def main() -> None:
    # Most objects come from imports and live to the end. Full collections go through them all, even at exit.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)
    # httpx would import its own command line, and with it rich and pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        app(prog_name="nextpick")
    except Exception as error:
        if (message := _message(error)) is None:
            raise
        sys.exit(f"Error: {printable(message)}")
