"""JSON Lines, and a JSON file that holds a list of items, a snapshot's body or another tool's export."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from nextpick.formats.annotations.coco import is_annotation_file, read_annotation_file
from nextpick.formats.batch import Batch, FormatError, ambiguous_file, invalid_file
from nextpick.formats.limits import BATCH_BYTES, BATCH_ITEMS, BATCH_VALUES, Limits, check_limit, count_values
from nextpick.formats.objects import Run, in_runs, read_objects
from nextpick.formats.options import ReadOptions
from nextpick.formats.text import load_json, read_lines
from nextpick.formats.tools.exports import read_export, tool_of
from nextpick.formats.values import checked_classes, checked_name, parse_json, shown

BODY_FIELDS = ("items", "classes", "embedding_space")
_COCO = {"image_id", "category_id", "bbox", "score"}
# An export may open with many items that nobody has labelled, and that show nothing of its tool.
_RECORDS_TO_TELL = 2000


def read_jsonl(path: Path, options: ReadOptions, limits: Limits, tool: str | None = None) -> Iterator[Batch]:
    return _read(partial(_runs_of_lines, path, options, limits), "line", options, limits, tool)


def read_json(path: Path, options: ReadOptions, limits: Limits, tool: str | None = None) -> Iterator[Batch]:
    if _holds_lines(path, options, limits):
        yield from read_jsonl(path, options, limits, tool)
        return
    document = load_json(path, options, limits)
    if is_annotation_file(document):
        yield from read_annotation_file(document, options, limits)
        return
    body = document if isinstance(document, dict) else {"items": document}
    frame = None if "items" in body else _rows_of_frame(body)
    if frame:
        body = {"items": []}
    items, classes, space = (body.get(field) for field in BODY_FIELDS)
    if not isinstance(items, list) or not isinstance(classes, list | None):
        raise invalid_file(
            "The file must hold a list of items, or an object with the lists 'items' and, if any, 'classes'."
        )
    if items and _is_coco(items[0], options):
        raise ambiguous_file("These are COCO results. Name the format: --format coco.")
    unknown = [field for field in body if field not in BODY_FIELDS]
    if unknown and not options.allow_extra:
        raise FormatError(
            f"Unknown field {shown(unknown[0])}. The fields are {', '.join(BODY_FIELDS)}.",
            code="unknown_field",
        )
    if classes is not None:
        classes = checked_classes(classes, limits)
    if space is not None:
        space = checked_name(space, "the embedding_space", "embedding_space", limits)
    texts = isinstance(document, list) and all(isinstance(entry, str) for entry in items)
    records = frame or (lambda: ({"text": text} for text in items) if texts else items)
    for batch in _read(lambda: in_runs(records()), "index", options, limits, tool):
        yield replace(batch, classes=classes, embedding_space=space)


def _read(
    runs: Callable[[], Iterator[Run]], unit: str, options: ReadOptions, limits: Limits, tool: str | None
) -> Iterator[Batch]:
    rest = runs()
    begun = chain(first := list(islice(rest, 1)), rest)
    if first and (tool := tool or tool_of(islice(first[0].values(), _RECORDS_TO_TELL))):
        return read_export(tool, (entry for run in begun for entry in run.items()), unit, options, limits)
    passes = chain([begun], iter(runs, None))
    return read_objects(lambda: next(passes), unit, options, limits)


def _holds_lines(path: Path, options: ReadOptions, limits: Limits) -> bool:
    """Hugging Face and pandas write JSON Lines under any name."""
    lines = read_lines(path, options, replace(limits, item_bytes=max(limits.item_bytes, limits.block_bytes)))
    start = [(line[:1], line.rstrip()[-1:]) for line in islice(filter(str.strip, lines), 2)]
    return start == [("{", "}")] * 2


def _rows_of_frame(body: dict[str, Any]) -> Callable[[], Iterable[Any]] | None:
    """pandas' orientations `split`, `table` and, its default, `columns`."""
    if isinstance(data := body.get("data"), list):
        names = body.get("columns")
        return lambda: (dict(zip(names, r, strict=True)) for r in data) if isinstance(names, list) else data
    index = next(iter(body.values()), None)
    if not isinstance(index, dict) or not all(map(str.isdecimal, index)):
        return None
    if not all(isinstance(cells, dict) and cells.keys() == index.keys() for cells in body.values()):
        return None
    return lambda: ({name: cells[row] for name, cells in body.items()} for row in index)


def _is_coco(item: Any, options: ReadOptions) -> bool:
    return isinstance(item, dict) and "id" not in item and not options.id_column and item.keys() >= _COCO


def _runs_of_lines(path: Path, options: ReadOptions, limits: Limits) -> Iterator[Run]:
    run: Run = {}
    size = values = 0
    for number, line in enumerate(read_lines(path, options, limits), 1):
        if line.isspace():
            continue
        # Files that were joined have a byte order mark before each part.
        text = line.rstrip().lstrip("\ufeff").encode()
        check_limit(count := count_values(text), limits.item_values, f"values in line {number}")
        run[number] = parse_json(text, f"Line {number}, taken alone,")
        size, values = size + len(text), values + count
        if size >= BATCH_BYTES or values >= BATCH_VALUES or len(run) == BATCH_ITEMS:
            yield run
            run, size, values = {}, 0, 0
    if run:
        yield run
