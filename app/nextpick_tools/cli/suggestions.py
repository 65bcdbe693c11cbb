"""Commands for the labels that a language model or a rule proposes."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from nextpick_tools.cli.commands import Commands
from nextpick_tools.cli.label_files import read_suggestions
from nextpick_tools.cli.options import AsJson, FileFlags, PoolName
from nextpick_tools.cli.output import counted, listing, note, progress_bar, warn
from nextpick_tools.cli.service import Service

app = Commands("Add, list and remove a model's or a rule's guesses.")

Source = Annotated[str, "A name for the model or rule that made them."]


@app.command()
def add(
    client: Service,
    path: Annotated[Path, Argument(metavar="FILE", help="With id, label and maybe confidence.")],
    pool: PoolName,
    source: Source,
    *,
    file: FileFlags,
) -> None:
    """Add or replace suggestions from a file. A row without a label is passed over."""
    entries = read_suggestions(client.pool(pool), path, file)
    with progress_bar("Sending suggestions"):
        done = client.add_suggestions(pool, source, entries)
    note(f"Recorded {counted(done.recorded, 'suggestion')}; {done.unchanged:,} stood already.")
    if done.errors:
        warn(f"{done.errors:,} of them named no class of the pool, and are stored as the source's errors.")


@app.command("list")
def list_source(client: Service, pool: PoolName, source: Source, as_json: AsJson = False) -> None:
    """Show a source's suggestions and errors."""
    listing(client.suggestions(pool, source), as_json, "id label confidence error")


@app.command()
def remove(client: Service, pool: PoolName, source: Source) -> None:
    """Withdraw all of a source's suggestions."""
    note(f"Withdrew {counted(client.delete_suggestions(pool, source).recorded, 'suggestion')}.")
