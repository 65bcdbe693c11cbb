"""JSON Lines, and a JSON file that holds a list of items, a snapshot's body or another tool's export."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from nextpick.formats.annotations.coco import is_annotation_file, read_annotation_file
from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.limits import BATCH_BYTES, BATCH_ITEMS, Limits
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
    body = document if isinstance(document, dict) else {"items": _as_items(document)}
    if "items" not in body:
        body = {"items": _rows_of_frame(body)}
    items, classes, space = (body.get(field) for field in BODY_FIELDS)
    if not isinstance(items, list) or not isinstance(classes, list | None):
        raise FormatError(
            "The file must hold a list of items, or an object with the lists 'items' and, if any, 'classes'.",
            code="invalid_file",
        )
    if items and _is_coco(items[0], options):
        raise FormatError("These are COCO results. Name the format: --format coco.", code="ambiguous_file")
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
    size = path.stat().st_size // max(len(items), 1)
    for batch in _read(partial(in_runs, items, lambda _: size), "index", options, limits, tool):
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


def _as_items(document: Any) -> Any:
    texts = isinstance(document, list) and all(isinstance(entry, str) for entry in document)
    return [{"text": text} for text in document] if texts else document


def _rows_of_frame(body: dict[str, Any]) -> list[Any] | None:
    """pandas' orientations `split`, `table` and, its default, `columns`."""
    if isinstance(data := body.get("data"), list):
        names = body.get("columns")
        return [dict(zip(names, row, strict=True)) for row in data] if isinstance(names, list) else data
    if not body or not all(isinstance(cells, dict) for cells in body.values()):
        return None
    index = next(iter(body.values()))
    if not all(map(str.isdecimal, index)):
        return None
    return [{name: cells.get(row) for name, cells in body.items()} for row in index]


def _is_coco(item: Any, options: ReadOptions) -> bool:
    return isinstance(item, dict) and "id" not in item and not options.id_column and item.keys() >= _COCO


def _runs_of_lines(path: Path, options: ReadOptions, limits: Limits) -> Iterator[Run]:
    run: Run = {}
    size = 0
    for number, line in enumerate(read_lines(path, options, limits), 1):
        if line.isspace():
            continue
        run[number] = parse_json(line.rstrip(), f"Line {number}, taken alone,")
        size += len(line)
        if size >= BATCH_BYTES or len(run) == BATCH_ITEMS:
            yield run
            run, size = {}, 0
    if run:
        yield run
