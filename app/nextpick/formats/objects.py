"""JSON objects from a file as items. Keys that are no field are a table's further columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from nextpick.batching import batched_by_size
from nextpick.formats.batch import Batch, FormatError, Table, ambiguous_file, invalid_file
from nextpick.formats.features import row_cells, row_columns, sampled
from nextpick.formats.layout import (
    CONTENT,
    PLURALS,
    ambiguous_fields,
    find_layout,
    fits_field,
    folded,
    following_pool,
    in_joined_order,
    joined_text,
    no_fields,
    text_columns,
)
from nextpick.formats.limits import BATCH_BYTES, BATCH_ITEMS, Limits, check_limit
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.records import FIELDS, batch_from_records, with_entries
from nextpick.formats.source import Source
from nextpick.formats.values import check_json, shown, storable_entries

Record = dict[str, Any]
Run = dict[int, Any]
"""Records by their place in the file."""
Split = dict[int, tuple[Record, Record]]
"""Records by their place, each split into its fields and its further keys."""

_KINDS = {bool: pa.bool_(), int: pa.float64(), float: pa.float64(), str: pa.large_string()}


def in_runs(
    records: Iterable[Any], size_of: Callable[[Any], int] = lambda r: len(to_json(r))
) -> Iterator[Run]:
    return map(dict, batched_by_size(enumerate(records), lambda r: size_of(r[1]), BATCH_BYTES, BATCH_ITEMS))


def read_records(records: Iterable[Record], source: Source, **notes: Any) -> Iterator[Batch]:
    """For a reader that has made fields of everything. `notes` are further fields of each batch."""
    for run in in_runs(records):
        numbered = all(record.get("id") is None for record in run.values())
        for place, record in run.items():
            if record.get("id") is None:
                if not source.options.number_rows:
                    raise ambiguous_file(
                        f"The file has no ids. Set {option('number_rows')} to number its items from 0.",
                        field="id",
                    )
                record["id"] = place
        batch = batch_from_records(list(run.values()), source.limits, places=list(run))
        yield replace(batch, numbered=numbered, **notes)


def read_objects(runs: Callable[[], Iterator[Run]], unit: str, source: Source) -> Iterator[Batch]:
    """`runs` is called three times if the items are known by their row."""
    headings: dict[str, str | None] = {}
    rows = None
    begun = runs()
    first = list(islice(begun, 1))
    keys = {key: None for run in first for one in run.values() if isinstance(one, dict) for key in one}
    options, limits = following_pool(keys, source.options), source.limits
    if texts := text_columns(keys, options):
        options = replace(options, text_column=",".join(texts))
    fields = _fields(keys, texts, runs, options)

    splits = partial(_split, unit, fields, texts, options, limits)

    for number, split in enumerate(splits(chain(first, begun), headings)):
        further = [name for name, field in headings.items() if field is None]
        asked = options.feature_columns not in (None, "none") or options.column_types
        plain = not options.feature_columns and not CONTENT & {*headings.values()}
        if not number and (asked or (further and plain)):
            rows = _table(lambda found: splits(runs(), found), options, limits)
        records, dropped = [], []
        for place, (record, extra) in split.items():
            if extra:
                extra = storable_entries(extra, limits)
                metadata = with_entries(record.get("metadata"), "metadata", extra, f"{unit} {place}")
                record = record | {"metadata": metadata}
            if isinstance(boxes := record.get("boxes"), list) and any(map(is_useless, boxes)):
                dropped.append(str(record.get("id")))
                record = record | {"boxes": [box for box in boxes if not is_useless(box)]}
            records.append(record)
        batch = batch_from_records(records, limits, places=list(split), unit=unit)
        warnings = [dropped_note(dropped)] if dropped else []
        numbered = "id" not in headings.values()
        own = in_joined_order(headings, texts) if further or options.named_columns() else {}
        yield replace(batch, table=rows and rows(split), headings=own, warnings=warnings, numbered=numbered)
    named = [pair for pair in options.named_columns().items() if pair[0] != "text"]
    for field, name in named + [("text", name) for name in texts]:
        if folded(name) not in map(folded, headings):
            raise invalid_file(
                f"No item has the field {shown(name)}, which {option(f'{field}_column')} names."
            )


def is_useless(box: Any) -> bool:
    """A detector's box that was clipped to nothing."""
    sides = [box.get(side) for side in ("width", "height")] if isinstance(box, dict) else []
    return any(type(side) in (int, float) and not side > 0 for side in sides)  # type: ignore[operator]


def dropped_note(items: list[str]) -> str:
    return f"Predicted boxes with no area were dropped, the first on item {items[0]!r}."


def _fields(
    keys: Iterable[str], texts: list[str], runs: Callable[[], Iterator[Run]], options: ReadOptions
) -> dict[str, str]:
    """The field that each key holds, by its folded name."""
    names = {field: field for field in {*FIELDS} - no_fields(options)} | options.named_columns()
    fields = {folded(name): field for field, name in names.items()} | {folded(name): "text" for name in texts}
    if ambiguous := ambiguous_fields({fields[key] for key in map(folded, keys) if key in fields}):
        for record in (one for run in runs() for one in run.values() if isinstance(one, dict)):
            for key, value in record.items():
                name = folded(key)
                if fields.get(name) in ambiguous and value is not None and not fits_field(name, value):
                    del fields[name]
    return fields


def _split(
    unit: str,
    fields: dict[str, str],
    texts: list[str],
    options: ReadOptions,
    limits: Limits,
    runs: Iterable[Run],
    headings: dict[str, str | None],
) -> Iterator[Split]:
    """`headings` gathers the keys, each with the field that it holds."""
    named = options.named_columns()
    plurals = {name: field for name, field in PLURALS.items() if field not in (*named, "id")}
    count, numbered = 0, False
    for run in runs:
        split: Split = {}
        for place, given in run.items():
            if not isinstance(given, dict):
                raise FormatError(f"The item at {unit} {place} must be an object, not {shown(given)}.")
            record: Record = {}
            extra = {}
            for key, value in given.items():
                if key not in headings:
                    check_json(key, f"{unit} {place}", "a key", limits)
                    plural = plurals.get(key)
                    headings[key] = fields.get(folded(key)) or (None if plural in given else plural)
                    check_limit(len(headings), limits.dimensions + len(FIELDS), "different keys")
                if (field := headings[key]) in record:
                    raise FormatError(f"The item at {unit} {place} gives {field} twice.", field=field)
                if field is not None and not (field == "text" and len(texts) > 1):
                    record[field] = value
                # Python writes a gap as NaN, which does not equal itself.
                elif value is not None and value == value:
                    extra[key] = value
            if len(texts) > 1:
                cells = {folded(key): value for key, value in extra.items()}
                record["text"] = joined_text(cells.get(folded(name)) for name in texts)
            if count == 0:
                numbered = options.number_rows and "id" not in record and "id" not in named
            if numbered:
                if "id" in record:
                    raise FormatError(f"The item at {unit} {place} has an id, but the first has none.")
                record["id"] = str(count)
            split[place] = record, extra
            count += 1
        yield split


def _table(
    splits: Callable[[dict[str, str | None]], Iterator[Split]], options: ReadOptions, limits: Limits
) -> Callable[[Split], Table] | None:
    """What makes a table of some records, with each column's type taken from the whole file."""
    headings: dict[str, str | None] = {}
    seen: dict[str, set[pa.DataType]] = {}
    for split in splits(headings):
        for _, extra in split.values():
            for key, value in extra.items():
                vector = isinstance(value, list) and value and isinstance(value[0], float)
                other = pa.list_(pa.float64() if vector else pa.null())
                seen.setdefault(key, set()).add(_KINDS.get(type(value), other))
    kinds = {key: _common(seen.get(key, set())) for key in headings}
    kinds |= {key: pa.large_string() for key, field in headings.items() if field == "text"}
    schema = pa.schema(kinds)
    layout = find_layout(schema.names, replace(options, number_rows=True), limits)
    # The records' texts are joined already.
    layout = replace(layout, joined=[])
    if not (columns := row_columns(schema, layout, limits)):
        return None

    def cells(split: Split) -> pa.RecordBatch:
        arrays = [pa.nulls(len(split))] * len(schema)
        for index in columns:
            key, kind = schema.field(index).name, schema.field(index).type
            values = [record.get(headings[key] or "", extra.get(key)) for record, extra in split.values()]
            cast: Any = str if kind == pa.large_string() else float if kind == pa.float64() else bool
            arrays[index] = pa.array([None if value is None else cast(value) for value in values], kind)
        ids = [str(record.get("id")) for record, _ in split.values()]
        return row_cells(pa.record_batch(arrays, names=schema.names), columns, layout, ids)

    table = sampled(map(cells, splits({})), layout)
    assert table is not None
    return lambda split: replace(table, cells=cells(split))


def _common(kinds: set[pa.DataType]) -> pa.DataType:
    if len(kinds) == 1:
        return next(iter(kinds))
    return pa.large_string() if kinds <= {*_KINDS.values()} else pa.list_(pa.null())
