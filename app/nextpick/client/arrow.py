"""Batches as Arrow streams, which carry numbers as they are beside each item's JSON."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from nextpick.client.connection import given, json_bytes
from nextpick.client.errors import BadArgument
from nextpick.client.parts import PART_BYTES, Part
from nextpick.formats.arrow_table import CLASSES_KEY, SOURCE_KEY, Relayed
from nextpick.formats.batch import Batch, Column
from nextpick.formats.records import BOX_SIDES

# A feature may itself be called `id` or `label`.
_ID, _LABEL = "item id (nextpick)", "item label (nextpick)"


def batch_parts(batches: Iterable[Batch], classes: list[str] | None = None) -> Iterator[Part]:
    whole, query = [], {}
    for batch in batches:
        table = _table(batch)
        if classes and batch.classes and classes != batch.classes:
            raise BadArgument("The file has its own classes, which differ from the ones given.")
        # Thousands of names would not fit in a query string.
        source = {name: getattr(batch, name) for name in Relayed.model_fields}
        notes = given({CLASSES_KEY: classes or batch.classes or None, SOURCE_KEY: source})
        table = table.replace_schema_metadata({key: json_bytes(value) for key, value in notes.items()})
        query = given({"id_column": _ID, "label_column": _LABEL, "embedding_space": batch.embedding_space})
        if batch.table is not None:
            chosen = batch.table.chosen and ",".join(name for name in batch.table.chosen if name != "text")
            query |= given({"feature_columns": chosen, "column_types": batch.table.types})
            # The service fits the encoding to one file, so all rows go in one.
            whole.append(table)
            continue
        step = max(1, len(table) * 2 * PART_BYTES // table.nbytes)
        for start in range(0, len(table), step):
            yield _part(table.slice(start, step), query)
    if whole:
        yield _part(pa.concat_tables(whole, promote_options="permissive"), query)


def _part(table: pa.Table, query: Mapping[str, Any]) -> Part:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return Part(sink.getvalue().to_pybytes(), "application/vnd.apache.arrow.stream", len(table), query)


def _table(batch: Batch) -> pa.Table:
    count = len(batch.ids)
    arrays = {_ID: pa.array(batch.ids), _LABEL: _labels(batch.labels or [None] * count)}
    for field, column in batch.columns.items():
        if column.counts is None:
            arrays[field] = _numbers(column, count)
    metadata = batch.metadata
    if batch.table is not None:
        row = dict(zip(batch.table.cells.schema.names, batch.table.cells.columns, strict=True))
        arrays |= row
        rest = ({k: v for k, v in (own or {}).items() if k not in row} for own in metadata or ())
        metadata = metadata and [own or None for own in rest]
    documents = {"data": batch.data, "metadata": metadata} | _counted(batch)
    arrays |= {field: _json(values) for field, values in given(documents).items()}
    return pa.table(arrays)


def _numbers(column: Column, count: int) -> pa.Array:
    array = pa.array(column.values.reshape(-1))
    for size in reversed(column.values.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    if len(array) == count:
        return array
    places = np.full(count, -1)
    places[column.at] = np.arange(len(array))
    return array.take(pa.array(places, mask=places < 0))


def _labels(labels: list[Any]) -> pa.Array:
    """Typed where they allow it, so that a pool refuses labels of another task's shape."""
    try:
        return pa.array(labels)
    except (pa.ArrowException, OverflowError):
        return pa.array([x if x is None or isinstance(x, str) else json_bytes(x).decode() for x in labels])


def _json(values: list[Any]) -> pa.Array:
    return pa.array([None if value is None else json_bytes(value) for value in values], pa.large_string())


def _counted(batch: Batch) -> dict[str, list[Any]]:
    """Boxes and tokens, as the JSON that an item has for them."""
    split: dict[str, list[Any]] = {}
    for field, column in batch.columns.items():
        if column.counts is not None:
            runs = dict(
                zip(column.at.tolist(), np.split(column.values, column.counts.cumsum()), strict=False)
            )
            split[field] = [runs.get(position) for position in range(len(batch.ids))]
    if "boxes" in split:
        embeddings = split.pop("box_embeddings", [None] * len(batch.ids))
        split["boxes"] = list(map(_boxes, split["boxes"], split.pop("box_probabilities"), embeddings))
    return split


def _boxes(sides: Any, probabilities: Any, embeddings: Any) -> list[dict[str, Any]] | None:
    if sides is None:
        return None
    return [
        dict(zip(BOX_SIDES, box, strict=True))
        | {"probabilities": probabilities[at], "embedding": None if embeddings is None else embeddings[at]}
        for at, box in enumerate(sides.tolist())
    ]
