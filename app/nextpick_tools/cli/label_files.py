"""Reads labels and suggestions that come without their items, from a file or an argument."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextpick.tasks import TASK_SPECS
from nextpick_tools.cli.options import FileFlags
from nextpick_tools.cli.output import Failure, warn
from nextpick_tools.cli.service import Service

if TYPE_CHECKING:
    from nextpick.formats.batch import Batch
    from nextpick.schemas.pools import Pool

Entry = dict[str, Any]


def label_in_cell(task: str, item: str, cell: Any) -> Any:
    """A label as a file or an argument spells it, in the shape of the pool's task."""
    from nextpick_server.tasks import TASKS

    return TASKS[task].read(item, cell, None, cell=True)


def read_labels(
    client: Service, pool: "Pool", path: Path, file: FileFlags, number_rows: bool
) -> tuple[list[Entry], dict[str, Any]]:
    """Single labels, and by item those that an export has made of several votes."""
    from nextpick.client.matching import fitted_to

    entries, agreed = [], {}
    batches = _batches(path, file, number_rows=number_rows, votes=pool.labels_per_item > 1)
    for item, label, cells in _labelled_rows(fitted_to(client, pool, batches)):
        if label == [] and TASK_SPECS[pool.task].label == "class":
            continue
        who, value = cells.get("annotator"), label_in_cell(pool.task, item, label)
        if "; " in str(who) or ("labelled_at" in cells and cells.get("votes") not in (None, 0, 1)):
            agreed[item] = value
        else:
            entries.append(
                {"id": item, "label": value} | ({} if who in (None, "") else {"annotator": str(who)})
            )
    if not entries and not agreed:
        raise Failure("The file has no labels. Name their column with --label-column.")
    _check_classes(pool, entries)
    return entries, agreed


def read_suggestions(pool: "Pool", path: Path, file: FileFlags) -> list[Entry]:
    entries = [
        {"id": item, "label": _suggested(pool, item, label), "confidence": _confidence(item, cells)}
        for item, label, cells in _labelled_rows(_batches(path, file))
    ]
    if not entries:
        raise Failure("The file has no suggestions. Name their column with --label-column.")
    _check_classes(pool, entries)
    return entries


def _batches(path: Path, file: FileFlags, **options: bool) -> Iterator["Batch"]:
    from nextpick.formats.read import read_file

    return read_file(
        path, file.file_format, file.read_options(allow_extra=True, feature_columns="none", **options)
    )


def _labelled_rows(batches: Iterable["Batch"]) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Each id with its label, and its other cells by their folded names."""
    from nextpick.formats.layout import folded

    warnings: dict[str, None] = {}
    for batch in batches:
        warnings |= dict.fromkeys(batch.warnings)
        for item, label, _, cells in batch.records():
            if label is not None:
                yield item, label, {folded(name): cell for name, cell in cells.items()}
    warn(*warnings)


def _check_classes(pool: "Pool", entries: list[Entry]) -> None:
    from nextpick.formats.label_cells import check_new_classes

    if pool.open_classes:
        named = {name for entry in entries for name in TASK_SPECS[pool.task].classes_of(entry["label"])}
        check_new_classes(named.difference(pool.classes), pool.classes)


def _suggested(pool: "Pool", item: str, cell: Any) -> Any:
    """A sentence in place of a class is left for the service to count as an error."""
    from nextpick_server.core.errors import Invalid

    try:
        return label_in_cell(pool.task, item, cell)
    except Invalid:
        if TASK_SPECS[pool.task].label == "class" and isinstance(cell, str):
            return cell
        raise


def _confidence(item: str, cells: dict[str, Any]) -> float | None:
    cell: Any = cells.get("confidence")
    if cell in (None, ""):
        return None
    with suppress(TypeError, ValueError):
        if 0 <= float(cell) <= 1:
            return float(cell)
    raise Failure(f"Item {item!r}: its confidence must be a number from 0 to 1, not {cell!r}.")
