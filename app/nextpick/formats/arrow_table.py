"""A Parquet or Arrow table, with what its schema says of it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from nextpick.formats import hugging_face
from nextpick.formats.arrow_values import LISTS, STRINGS, pieces, schema_note
from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.layout import find_layout, folded
from nextpick.formats.limits import Limits
from nextpick.formats.records import FIELDS
from nextpick.formats.source import Source
from nextpick.formats.table import Rows, read_table
from nextpick.formats.tools import token_lists
from nextpick.formats.tools.exports import read_export
from nextpick.formats.values import checked_classes, shown

CLASSES_KEY = "nextpick.classes"
"""In a schema's metadata: the names of the probability columns."""
SOURCE_KEY = "nextpick.source"
"""What the client found in the file that it has made this table from, as in `Batch`."""


class Relayed(BaseModel):
    headings: dict[str, str | None]
    settings: dict[str, str]
    label_classes: list[str] | None
    numbered: bool
    unlabelled: str | None
    choices: dict[str, str]


def read_arrow_table(
    schema: pa.Schema, batches: Callable[[], Iterator[pa.RecordBatch]], source: Source
) -> Iterator[Batch]:
    options, limits = source.options, source.limits

    def rows() -> Iterator[Rows]:
        count = total = 0
        for batch in batches():
            for piece, size in pieces(batch, limits):
                total += size
                limits.check_decompressed(total)
                yield Rows(piece, range(count + 1, count + 1 + piece.num_rows))
                count += piece.num_rows

    if _holds_token_lists(schema):
        yield from _read_token_lists(schema, rows(), source)
        return
    names = schema.names
    pictures = [at for at, field in enumerate(schema) if hugging_face.holds_images(field.type)]
    if pictures and not options.image_column and "image" not in map(folded, names):
        names[pictures[0]] = "image"
    relayed = _relayed(schema, limits)
    layout = find_layout(names, replace(options, pool_columns=()) if relayed else options, limits)
    notes: dict[str, Any] = {"classes": _classes(schema, limits)}
    declared = None
    if "label" in layout.fields:
        label = schema.field(layout.fields["label"])
        if declared := hugging_face.class_names(schema, label.name, limits):
            notes["label_classes"] = declared
            notes |= {"settings": {"task": "multilabel"}} if isinstance(label.type, LISTS) else {}
    notes |= relayed
    for batch in read_table(schema, layout, rows, limits):
        if declared and batch.labels:
            labels = list(map(partial(hugging_face.named, declared), batch.labels, batch.ids))
            batch = replace(batch, labels=labels)
        yield replace(batch, **notes)


def _holds_token_lists(schema: pa.Schema) -> bool:
    columns: dict[str, Any] = dict.fromkeys(schema.names)
    if "tokens" in columns and isinstance(kind := schema.field("tokens").type, LISTS):
        columns["tokens"] = [] if kind.value_type in STRINGS else None
    return token_lists.recognises(columns)


def _read_token_lists(schema: pa.Schema, rows: Iterator[Rows], source: Source) -> Iterator[Batch]:
    key = token_lists.tag_column(schema.names, source.options)
    tags = key and hugging_face.class_names(schema, key, source.limits)
    records = (
        (number, record | {key: hugging_face.named(tags, record[key], str(number))} if tags else record)
        for run in rows
        for number, record in zip(run.numbers, run.cells.to_pylist(), strict=True)
    )
    return read_export("token-lists", records, "row", source)


def _relayed(schema: pa.Schema, limits: Limits) -> dict[str, Any]:
    if (note := schema_note(schema, SOURCE_KEY, limits)) is None:
        return {}
    found = Relayed.model_validate(note)
    if any(field not in (None, *FIELDS) for field in found.headings.values()):
        raise FormatError(f"{SOURCE_KEY} must give each column's field, not {shown(found.headings)}.")
    return dict(found) | {"relayed": True}


def _classes(schema: pa.Schema, limits: Limits) -> list[str] | None:
    if (names := schema_note(schema, CLASSES_KEY, limits, "classes")) is None:
        return None
    if not isinstance(names, list):
        raise FormatError(f"{CLASSES_KEY} must be a JSON list, not {shown(names)}.", field="classes")
    return checked_classes(names, limits)
