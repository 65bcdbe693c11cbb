"""JSON Lines, and a JSON file that holds a list of items, a snapshot's body or another tool's export."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from nextpick.batching import batched_by_size
from nextpick.formats.annotations.coco import is_annotation_file, read_annotation_file
from nextpick.formats.batch import Batch, FormatError, ambiguous_file, invalid_file
from nextpick.formats.limits import BATCH_BYTES, BATCH_ITEMS, BATCH_VALUES, check_limit, count_values
from nextpick.formats.objects import Run, in_runs, read_objects
from nextpick.formats.options import ReadOptions
from nextpick.formats.source import Source
from nextpick.formats.tools.exports import read_export, tool_of
from nextpick.formats.values import checked_classes, checked_name, parse_json, shown

BODY_FIELDS = ("items", "classes", "embedding_space")
_COCO = {"image_id", "category_id", "bbox", "score"}
# An export may open with many items that nobody has labelled, and that show nothing of its tool.
_RECORDS_TO_TELL = 2000


def read_jsonl(source: Source, tool: str | None = None) -> Iterator[Batch]:
    return _read(partial(_runs_of_lines, source), "line", source, tool)


def read_json(source: Source, tool: str | None = None) -> Iterator[Batch]:
    if _holds_lines(source):
        yield from read_jsonl(source, tool)
        return
    document = source.json()
    if is_annotation_file(document):
        yield from read_annotation_file(document, source)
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
    if items and _is_coco(items[0], source.options):
        raise ambiguous_file("These are COCO results. Name the format: --format coco.")
    unknown = [field for field in body if field not in BODY_FIELDS]
    if unknown and not source.options.allow_extra:
        raise FormatError(
            f"Unknown field {shown(unknown[0])}. The fields are {', '.join(BODY_FIELDS)}.",
            code="unknown_field",
        )
    if classes is not None:
        classes = checked_classes(classes, source.limits)
    if space is not None:
        space = checked_name(space, "the embedding_space", "embedding_space", source.limits)
    texts = isinstance(document, list) and all(isinstance(entry, str) for entry in items)
    records = frame or (lambda: ({"text": text} for text in items) if texts else items)
    for batch in _read(lambda: in_runs(records()), "index", source, tool):
        yield replace(batch, classes=classes, embedding_space=space)


def _read(runs: Callable[[], Iterator[Run]], unit: str, source: Source, tool: str | None) -> Iterator[Batch]:
    rest = runs()
    begun = chain(first := list(islice(rest, 1)), rest)
    if first and (tool := tool or tool_of(islice(first[0].values(), _RECORDS_TO_TELL))):
        return read_export(tool, (entry for run in begun for entry in run.items()), unit, source)
    passes = chain([begun], iter(runs, None))
    return read_objects(lambda: next(passes), unit, source)


def _holds_lines(source: Source) -> bool:
    """Hugging Face and pandas write JSON Lines under any name."""
    lines = source.lines(max(source.limits.item_bytes, source.limits.block_bytes))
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


def _runs_of_lines(source: Source) -> Iterator[Run]:
    for run in batched_by_size(_parsed_lines(source), itemgetter(2), BATCH_BYTES, BATCH_ITEMS):
        yield {number: value for number, value, _ in run}


def _parsed_lines(source: Source) -> Iterator[tuple[int, Any, int]]:
    """Each with its number and size. Many short values count for more than their text."""
    for number, line in enumerate(source.lines(), 1):
        if not line.isspace():
            # Files that were joined have a byte order mark before each part.
            text = line.rstrip().lstrip("\ufeff").encode()
            check_limit(count := count_values(text), source.limits.item_values, f"values in line {number}")
            size = max(len(text), count * BATCH_BYTES // BATCH_VALUES)
            yield number, parse_json(text, f"Line {number}, taken alone,"), size
