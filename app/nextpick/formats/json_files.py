"""JSON Lines, and a JSON file that holds a list of items or a snapshot's body."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.limits import BATCH_BYTES, BATCH_ITEMS, Limits, check_limit
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.records import FIELDS, batch_from_records, with_entries
from nextpick.formats.text import open_text, read_lines
from nextpick.formats.values import checked_classes, checked_name, parse_json, shown

BODY_FIELDS = ("items", "classes", "embedding_space")
_COCO = {"image_id", "category_id", "bbox", "score"}

Run = dict[int, Any]
"""Records by their place in the file."""


def read_jsonl(path: Path, options: ReadOptions, limits: Limits) -> Iterator[Batch]:
    return _batches(_runs_of_lines(path, options, limits), "line", options, limits)


def read_json(path: Path, options: ReadOptions, limits: Limits) -> Iterator[Batch]:
    document = load_json(path, options, limits)
    body = document if isinstance(document, dict) else {"items": document}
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
    step = max(1, min(BATCH_ITEMS, len(items) * BATCH_BYTES // path.stat().st_size))
    runs = (dict(enumerate(items[start : start + step], start)) for start in range(0, len(items), step))
    for batch in _batches(runs, "index", options, limits):
        yield replace(batch, classes=classes, embedding_space=space)


def _is_coco(item: Any, options: ReadOptions) -> bool:
    return isinstance(item, dict) and "id" not in item and not options.id_column and item.keys() >= _COCO


def load_json(path: Path, options: ReadOptions, limits: Limits) -> Any:
    check_limit(path.stat().st_size, limits.block_bytes, "bytes for one JSON document (use JSON Lines)")
    with open_text(path, options) as file:
        return parse_json(file.read(), "The file")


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


def _batches(runs: Iterable[Run], unit: str, options: ReadOptions, limits: Limits) -> Iterator[Batch]:
    named = options.named_columns()
    fields = {name.strip().casefold(): field for field, name in ({f: f for f in FIELDS} | named).items()}
    unseen, count, numbered = dict(named), 0, False
    for run in runs:
        records = []
        for place, given in run.items():
            if not isinstance(given, dict):
                raise FormatError(f"The item at {unit} {place} must be an object, not {shown(given)}.")
            record = _renamed(given, fields, f"{unit} {place}", options)
            unseen = {field: name for field, name in unseen.items() if field not in record}
            if count == 0:
                numbered = options.number_rows and "id" not in record and "id" not in named
            if numbered:
                if "id" in record:
                    raise FormatError(f"The item at {unit} {place} has an id, but the first has none.")
                record["id"] = str(count)
            records.append(record)
            count += 1
        yield batch_from_records(records, limits, places=list(run), unit=unit)
    for field, name in unseen.items():
        raise FormatError(
            f"No item has the field {shown(name)}, which {option(f'{field}_column')} names.",
            code="invalid_file",
        )


def _renamed(
    given: dict[str, Any], fields: dict[str, str], where: str, options: ReadOptions
) -> dict[str, Any]:
    record, extra = {}, {}
    for key, value in given.items():
        field = fields.get(key.strip().casefold())
        if field is None:
            extra[key] = value
        elif field in record:
            raise FormatError(f"The item at {where} gives {field} twice.", field=field)
        else:
            record[field] = value
    # A field such as `id` is an extra too, once an option has given its job to another.
    kept = {key: extra.pop(key) for key in list(extra) if options.allow_extra or key in FIELDS}
    if kept:
        record["metadata"] = with_entries(record.get("metadata"), "metadata", kept, where)
    return record | extra
