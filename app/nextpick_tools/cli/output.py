"""Results go to standard output; progress, notes and warnings go to standard error."""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from nextpick.formats.formulas import guarded

if TYPE_CHECKING:
    from pydantic import BaseModel

    from nextpick.schemas.notices import Notice

M = TypeVar("M", bound="BaseModel")
Update = Callable[[str, float, float | None], None]
"""Takes what is going on, how much is done, and of how much if that is known."""

# Users' text must not move the cursor or reorder a line.
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDEST_PADDING = 40
_EXAMPLES = 5
_COLUMNS_SHOWN = 30
_FEATURE_TYPES = {
    "number": "numbers",
    "category": "categories",
    "boolean": "booleans",
    "date": "dates",
    "date_dmy": "dates",
    "date_mdy": "dates",
    "words": "words",
}

NOTHING_TO_GO_BY = (
    "The items have no text, images, embeddings or usable columns to go by. "
    "Name their column with --text-column or --embedding-column."
)


class Failure(Exception):
    """Ends a command with this message."""


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def say(line: str) -> None:
    print(printable(line))


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def warn(*messages: str) -> None:
    for message in messages:
        note(f"Warning: {message}")


def warn_of(notices: Iterable["Notice"]) -> None:
    warn(*(notice.message for notice in notices))


def warn_of_skipped(causes: Iterable[tuple[str, str]], count: int) -> None:
    if count:
        warn(*(f"Item {item!r}: {cause}" for item, cause in islice(causes, _EXAMPLES)))
        warn(f"{counted(count, 'item')} could not be embedded, and will not be picked.")


def confirm(question: str, flag: str) -> None:
    """Asks before something is lost. Without a terminal the command fails, and names the flag."""
    if not sys.stdin.isatty():
        raise Failure(f"{question} Add {flag} to do so.")
    typer.confirm(question, abort=True, err=True)


def note_columns(columns: Iterable[Any]) -> None:
    """How a table's columns were used, if any is a feature or could have been."""
    features: dict[str, list[str]] = {}
    unused: dict[str, list[str]] = {}
    for column in columns:
        if column.use == "text" and column.code == "by_content":
            note(f"Used as the text: {column.name}. --text-column names another.")
        elif column.use in _FEATURE_TYPES:
            features.setdefault(_FEATURE_TYPES[column.use], []).append(column.name)
        elif column.reason:
            unused.setdefault(column.reason, []).append(column.name)
    for kind, names in features.items():
        note(f"Used as {kind}: {_some(names)}.")
    for reason, names in unused.items():
        note(f"Not used: {_some(names)} ({reason}).")
    if features:
        note("--feature-columns and --column-types change this.")


def _some(names: Sequence[str]) -> str:
    more = len(names) - _COLUMNS_SHOWN
    return ", ".join(names[:_COLUMNS_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def preview(item: Any) -> str | None:
    """The start of what an annotator sees of an item."""
    if not (data := item and item.data):
        return None
    text = cell(data.get("text") or data.get("image") or data)
    if text.startswith("data:image/"):
        return "(an image)"
    return text if len(text) <= 70 else f"{text[:67]}..."


def table(rows: Iterable[Sequence[Any]]) -> None:
    """Cells are never cut or wrapped, so that an id can be copied."""
    from rich.cells import cell_len

    lines = [[cell(value) for value in row] for row in rows]
    widths = [min(_WIDEST_PADDING, max(map(cell_len, column))) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())


def listing(answers: Iterable[M], as_json: bool, columns: str, **computed: Callable[[M], Any]) -> None:
    """`columns` has the headings, with spaces between them.

    A heading names a function in `computed`, or else the attribute to show. `HEADING=ATTRIBUTE` shows an
    attribute of another name.
    """
    if as_json:
        json_lines(answers)
        return
    parts = (column.partition("=") for column in columns.split())
    cells = {heading: computed.get(heading) or attrgetter(path or heading) for heading, _, path in parts}
    table([list(cells), *([value(answer) for value in cells.values()] for answer in answers)])


def details(answer: "BaseModel", as_json: bool) -> None:
    if as_json:
        json_lines([answer])
    else:
        table(_flattened(answer, ""))


def _flattened(answer: "BaseModel", prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in answer:
        if hasattr(value, "model_dump"):
            yield from _flattened(value, f"{prefix}{name}.")
        elif name != "notices":
            yield prefix + name, value


def json_lines(answers: Iterable["BaseModel"]) -> None:
    for answer in answers:
        print(json.dumps(answer.model_dump(mode="json")))


def csv_lines(header: str, rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(header.split())
    writer.writerows(rows)


def csv_text(text: str) -> str:
    """Users' text must neither run as a spreadsheet's formula nor steer a terminal."""
    return guarded(printable(text) if sys.stdout.isatty() else text)


def picks(results: Sequence[Any], as_json: bool) -> None:
    if as_json:
        json_lines(results)
    else:
        csv_lines("rank id score", ((one.rank, csv_text(one.id), f"{one.score:.6g}") for one in results))


@contextmanager
def progress_bar(first_step: str | None = None) -> Iterator[Update]:
    """Shown from `first_step` or the first update on, on a terminal only, and gone afterwards."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, soft_wrap=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    progress = Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_interactive,
    )
    bar = progress.add_task("", total=None)

    def update(what: str, done: float, total: float | None) -> None:
        # Only in this way does a bar go back to having no end.
        progress.tasks[0].total = total
        progress.tasks[0].finished_time = None
        progress.update(bar, description=printable(what), completed=done)
        progress.start()

    try:
        if first_step:
            update(first_step, 0, None)
        yield update
    finally:
        if progress.live.is_started:
            progress.stop()
