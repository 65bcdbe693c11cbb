"""Pages of an export as the bytes of a file that the snapshot route can read again."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nextpick.formats.formulas import guarded
from nextpick_server.api.exports.schemas import Format
from nextpick_server.core.sql import json_text
from nextpick_server.tasks import TASKS

Page = list[dict[str, Any]]

PROVENANCE = {
    "annotator": pa.string(),
    "votes": pa.int64(),
    "labelled_at": pa.string(),
    "round": pa.int64(),
    "picked_by": pa.string(),
    "strategy": pa.string(),
}
PREDICTION = {"prediction": pa.string(), "confidence": pa.float64()}
SOURCE = {"source": pa.string()}
Further = Mapping[str, pa.DataType]
"""The columns that were asked for besides the usual ones."""
_LABEL_TYPES = {
    "class": pa.string(),
    "classes": pa.list_(pa.string()),
    "number": pa.float64(),
}


def _schema(task: str, further: Further) -> pa.Schema:
    text = pa.large_string()
    head = {"id": text, "label": _LABEL_TYPES.get(TASKS[task].label, text), "text": text}
    return pa.schema(head | PROVENANCE | dict(further) | {"data": text, "metadata": text})


def _flat(row: dict[str, Any], task: str) -> dict[str, Any]:
    """With the text in a column of its own, and JSON in the cells that a table has no type for."""
    data = dict(row["data"] or {})
    text = data.pop("text") if isinstance(data.get("text"), str) and data["text"].strip() else None
    label = row["label"] if TASKS[task].labels_whole_items else json_text(row["label"])
    objects = {"data": json_text(data or None), "metadata": json_text(row["metadata"] or None)}
    return row | {"label": label, "text": text} | objects


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return json_text(value)
    return guarded(value) if isinstance(value, str) else value


def write_csv(pages: Iterable[Page], task: str, further: Further) -> Iterator[bytes]:
    def lines(rows: Iterable[Iterable[Any]]) -> bytes:
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        return text.getvalue().encode()

    names = _schema(task, further).names
    yield lines([names])
    for page in pages:
        rows = (_flat(row, task) for row in page)
        yield lines([_cell(row[name]) for name in names] for row in rows)


def write_jsonl(pages: Iterable[Page], task: str, further: Further) -> Iterator[bytes]:
    """The further columns go into `metadata`, where a table's end up too when it is uploaded."""
    names = [*PROVENANCE, *further]
    for page in pages:
        records = (
            {"id": row["id"], "label": row["label"], "data": row["data"]}
            | {"metadata": row["metadata"] | {name: row[name] for name in names}}
            for row in page
        )
        yield "".join(f"{json_text(record)}\n" for record in records).encode()


class Outlet(io.BytesIO):
    """pyarrow counts what it has written, and never seeks."""

    def drain(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written


def write_parquet(pages: Iterable[Page], task: str, further: Further) -> Iterator[bytes]:
    schema, outlet = _schema(task, further), Outlet()
    with pq.ParquetWriter(outlet, schema) as writer:
        for page in filter(None, pages):
            writer.write_table(pa.Table.from_pylist([_flat(row, task) for row in page], schema))
            yield outlet.drain()
    yield outlet.drain()


WRITERS: dict[Format, tuple[str, Callable[[Iterable[Page], str, Further], Iterator[bytes]]]] = {
    "csv": ("text/csv", write_csv),
    "jsonl": ("application/x-ndjson", write_jsonl),
    "parquet": ("application/vnd.apache.parquet", write_parquet),
}
