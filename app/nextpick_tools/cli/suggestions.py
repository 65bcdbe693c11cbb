"""Commands for the labels that a language model or a rule proposes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from nextpick_tools.cli.labelling import label_in_cell
from nextpick_tools.cli.options import AsJson, FileFlags, PoolName, Url, grouped
from nextpick_tools.cli.output import Failure, counted, listing, note, progress_bar, warn
from nextpick_tools.cli.service import connect

app = typer.Typer(help="Add, list and remove a model's or a rule's guesses.", no_args_is_help=True)

Source = Annotated[str, typer.Option(help="A name for the model or rule that made them.")]


@app.command()
@grouped
def add(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="With id, label and maybe confidence.")],
    pool: PoolName,
    source: Source,
    *,
    file: FileFlags,
    url: Url = None,
) -> None:
    """Add or replace suggestions from a file. A row without a label is passed over."""
    from nextpick.formats.label_cells import check_new_classes
    from nextpick_server.tasks import TASKS

    with connect(url) as client, progress_bar() as update:
        before = client.pool(pool)
        entries = list(_read(path, file, before.task))
        if not entries:
            raise Failure("The file has no suggestions. Name their column with --label-column.")
        if before.open_classes:
            named = {name for entry in entries for name in TASKS[before.task].classes_of(entry["label"])}
            check_new_classes(named.difference(before.classes), before.classes)
        update("Sending suggestions", 0, None)
        done = client.add_suggestions(pool, source, entries)
    note(f"Recorded {counted(done.recorded, 'suggestion')}; {done.unchanged:,} stood already.")
    if done.errors:
        warn([f"{done.errors:,} of them named no class of the pool, and are stored as the source's errors."])


def _read(path: Path, file: FileFlags, task: str) -> Iterator[dict[str, Any]]:
    from nextpick.formats.layout import folded
    from nextpick.formats.read import read_file

    for batch in read_file(
        path, file.file_format, file.read_options(allow_extra=True, feature_columns="none")
    ):
        blank = [None] * len(batch.ids)
        for item, label, beside in zip(
            batch.ids, batch.labels or blank, batch.metadata or blank, strict=True
        ):
            if label is not None:
                cells = {folded(name): value for name, value in (beside or {}).items()}
                confidence = _confidence(item, cells.get("confidence"))
                yield {"id": item, "label": _label(task, item, label), "confidence": confidence}


def _label(task: str, item: str, cell: Any) -> Any:
    """A sentence in place of a class is left for the service to count as an error."""
    from nextpick_server.core.errors import Invalid

    try:
        return label_in_cell(task, item, cell)
    except Invalid:
        if task == "classification" and isinstance(cell, str):
            return cell
        raise


def _confidence(item: str, cell: Any) -> float | None:
    if cell in (None, ""):
        return None
    try:
        if 0 <= float(cell) <= 1:
            return float(cell)
    except (TypeError, ValueError):
        pass
    raise Failure(f"Item {item!r}: its confidence must be a number from 0 to 1, not {cell!r}.")


@app.command("list")
def list_source(pool: PoolName, source: Source, as_json: AsJson = False, url: Url = None) -> None:
    """Show a source's suggestions and errors."""
    with connect(url) as client:
        found = client.suggestions(pool, source)
        listing(found, as_json, "ID LABEL CONFIDENCE ERROR", lambda s: (s.id, s.label, s.confidence, s.error))


@app.command()
def remove(pool: PoolName, source: Source, url: Url = None) -> None:
    """Withdraw all of a source's suggestions."""
    with connect(url) as client:
        note(f"Withdrew {counted(client.delete_suggestions(pool, source).recorded, 'suggestion')}.")
