"""Rows under a header as items. Every kind of table comes through here, as Arrow batches."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nextpick.formats import hugging_face
from nextpick.formats.arrow_values import (
    STRINGS,
    count_objects,
    decoded,
    is_number,
    json_values,
    regular_column,
)
from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.features import row_cells, row_columns, sampled, text_cells
from nextpick.formats.layout import EVERYDAY_NAMES, Layout, ambiguous_fields, fits_field
from nextpick.formats.limits import BATCH_VALUES, DEFAULT_LIMITS, Limits, check_limit
from nextpick.formats.numeric import AXES
from nextpick.formats.records import batch_from_fields, with_entries
from nextpick.formats.values import checked_ids, invalid, parse_json, shown, storable_entries

VECTOR_FIELDS = ("embedding", "probabilities")
JSON_FIELDS = ("data", "metadata", "boxes", "token_probabilities", "cell_probabilities", "cell_embeddings")
_SHORT_BYTES = 200
_BYTES = (pa.binary(), pa.large_binary())


@dataclass(frozen=True)
class Rows:
    cells: pa.RecordBatch
    numbers: Sequence[int]
    """Each row's place in the file, for messages."""


def read_table(
    schema: pa.Schema, layout: Layout, rows: Callable[[], Iterator[Rows]], limits: Limits
) -> Iterator[Batch]:
    """`rows` is called twice if the items are known by their row: a sample of the whole file comes first."""
    layout = layout.without(
        [f for f in ambiguous_fields(layout.fields) if not _fits(f, rows, layout, limits)]
    )
    row, table = row_columns(schema, layout, limits), None
    # A table may have thousands of numeric features, which stay in Arrow.
    numeric = {index for index in {*row} & {*layout.candidates} if is_number(schema.field(index).type)}
    extras = sorted({*layout.others, *layout.joined} - numeric)
    warnings = []
    for index in [index for index in extras if _holds_files(schema.field(index).type)]:
        extras.remove(index)
        warnings.append(f"The column {shown(layout.names[index])} holds files, which are not kept.")
    if row:
        table = sampled(
            (row_cells(run, row, layout, ids) for run, ids in _named(rows, layout, limits)), layout
        )
    for cells, ids in _named(rows, layout, limits):
        try:
            once = {
                at
                for at in row
                if layout.options.rows_once and at in layout.others and _is_short(cells.column(at))
            }
            batch = _batch(cells, ids, layout, [at for at in extras if at not in once], limits)
        except FormatError as error:
            if error.field in EVERYDAY_NAMES and error.field in layout.fields:
                column = shown(layout.names[layout.fields[error.field]])
                error.args = (f"{error} If the column {column} means something else, rename it.",)
            raise
        own = table and replace(table, cells=row_cells(cells, row, layout, ids))
        numbered = "id" not in layout.fields
        yield replace(batch, table=own, headings=layout.headings, warnings=warnings, numbered=numbered)


def _is_short(array: pa.Array) -> bool:
    """Whether its cells are texts that can be stored as they are."""
    if array.type not in STRINGS or (pc.max(pc.binary_length(array)).as_py() or 0) > _SHORT_BYTES:
        return False
    return not pc.match_substring(array, "\0").true_count


def _fits(field: str, rows: Callable[[], Iterator[Rows]], layout: Layout, limits: Limits) -> bool:
    for cells, ids in _named(rows, layout, limits):
        try:
            values = _parsed(field, json_values(decoded(cells.column(layout.fields[field])), field), ids)
        except FormatError:
            return False
        if not all(fits_field(field, value) for value in values.values()):
            return False
    return True


def _holds_files(kind: pa.DataType) -> bool:
    """Whether a nested type holds bytes, as those of masks and sound do."""
    inside = [kind.field(at).type for at in range(kind.num_fields)]
    return any(part in _BYTES or _holds_files(part) for part in inside)


def _small_as_objects(run: Rows, layout: Layout, limits: Limits) -> Iterator[Rows]:
    fields = {index: field for field, index in layout.fields.items()}
    count = sum(
        count_objects(array, holds_json=fields.get(index) in JSON_FIELDS)
        for index, array in enumerate(run.cells.columns)
        if not (fields.get(index) in AXES and array.type.num_fields)
    )
    if len(run.numbers) == 1:
        check_limit(count, limits.item_values, f"values in row {run.numbers[0]}")
    if count <= BATCH_VALUES or len(run.numbers) == 1:
        yield run
        return
    step = max(1, len(run.numbers) // (count // BATCH_VALUES + 1))
    for start in range(0, len(run.numbers), step):
        part = Rows(run.cells.slice(start, step), run.numbers[start : start + step])
        yield from _small_as_objects(part, layout, limits)


def _named(
    rows: Callable[[], Iterator[Rows]], layout: Layout, limits: Limits
) -> Iterator[tuple[pa.RecordBatch, list[str]]]:
    count = 0
    for run in (part for whole in rows() for part in _small_as_objects(whole, layout, limits)):
        ids: Sequence[Any] = range(count, count + run.cells.num_rows)
        if "id" in layout.fields:
            given = json_values(decoded(run.cells.column(layout.fields["id"])), "id")
            ids = [given.get(position) for position in range(len(ids))]
        count += len(ids)
        check_limit(count, limits.items, "items")
        yield run.cells, checked_ids(ids, run.numbers, "row", limits)


def _batch(cells: pa.RecordBatch, ids: list[str], layout: Layout, extras: list[int], limits: Limits) -> Batch:
    columns, given, pictures = {}, {}, {}
    for field, index in layout.fields.items():
        if field == "id":
            continue
        array = text_cells(cells, layout) if field == "text" else decoded(cells.column(index))
        if field in AXES and AXES[field] == 0 and pa.types.is_floating(array.type):
            array = pa.array(array.to_numpy(zero_copy_only=False), from_pandas=True)
        if field == "image" and (hugging_face.holds_images(array.type) or array.type in _BYTES):
            pictures = hugging_face.images(array, layout.names[index])
        elif field in AXES and (column := regular_column(field, array, ids, limits)):
            columns[field] = column
        else:
            given[field] = _parsed(field, json_values(array, layout.names[index]), ids)
    data = given.setdefault("data", {})
    data |= {at: with_entries(data.get(at), "data", image, ids[at]) for at, image in pictures.items()}
    entries: dict[int, dict[str, Any]] = {}
    for index in extras:
        name = layout.names[index]
        for position, value in _carried_along(decoded(cells.column(index)), name).items():
            entries.setdefault(position, {})[name] = value
    metadata = given.setdefault("metadata", {})
    for position, beside in entries.items():
        beside = storable_entries(beside, limits)
        metadata[position] = with_entries(metadata.get(position), "metadata", beside, ids[position])
    batch = batch_from_fields(ids, given, limits)
    return replace(batch, columns=batch.columns | columns)


def _carried_along(array: pa.Array, name: str) -> dict[int, Any]:
    try:
        return json_values(array, name)
    except FormatError:
        if array.type not in _BYTES:
            return {at: str(cell) for at, cell in enumerate(array.to_pylist()) if cell is not None}
        return {at: f"({len(cell):,} bytes, not kept)" for at, cell in enumerate(array.to_pylist()) if cell}


def _parsed(field: str, values: dict[int, Any], ids: list[str]) -> dict[int, Any]:
    """Lists and objects that a cell holds as text."""
    if field not in (*VECTOR_FIELDS, *JSON_FIELDS):
        return values
    parsed = {}
    for position, value in values.items():
        item = ids[position]
        if isinstance(value, str) and not value.strip():
            continue
        if isinstance(value, str) and field in VECTOR_FIELDS:
            value = _vector(value, item, field)
        elif isinstance(value, str):
            try:
                value = parse_json(value, f"Item {item!r}: {field}", code="invalid_item")
            except FormatError as error:
                error.item, error.field = item, field
                raise
        if value is not None:
            parsed[position] = value
    return parsed


def _vector(text: str, item: str, field: str) -> list[float]:
    check_limit(len(text), DEFAULT_LIMITS.data_bytes * 2, f"characters in {field}", item=item, field=field)
    inside = text.strip()
    if inside[0] + inside[-1] in ("[]", "()", "{}"):
        inside = inside[1:-1].strip()
    # Commas are decimal marks where something else is between the numbers.
    if ";" in inside or "|" in inside:
        parts = re.split("[;|]", inside.replace(",", "."))
    elif ", " in inside or ",\n" in inside or len(inside.split(maxsplit=1)) == 1:
        parts = inside.split(",")
    else:
        parts = inside.replace(",", ".").split()
    try:
        return list(map(float, parts))
    except ValueError:
        raise invalid(item, field, f"must be a list of numbers, not {shown(text)}") from None
