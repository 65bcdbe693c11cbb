"""Pages of an export as the bytes of a file that the snapshot route can read again."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from json.encoder import encode_basestring
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import from_json

from nextpick.formats.formulas import guarded
from nextpick.schemas.exports import Format
from nextpick_server.api.exports.row_columns import RowColumns, spread
from nextpick_server.core.sql import json_text
from nextpick_server.tasks import TASKS

Page = dict[str, list[Any]]
"""Columns by name. `label`, `data` and `metadata` are JSON text."""

PROVENANCE = {
    "annotator": pa.string(),
    "votes": pa.int64(),
    "labelled_at": pa.string(),
    "round": pa.int64(),
    "picked_by": pa.string(),
    "strategy": pa.string(),
    "decided_by": pa.string(),
    "label_confidence": pa.float64(),
    "label_disputed": pa.bool_(),
}
PREDICTION = {"prediction": pa.string(), "confidence": pa.float64()}
SPLIT = {"split": pa.string()}
SOURCE = {"source": pa.string()}
Further = Mapping[str, pa.DataType]
"""The columns that were asked for besides the usual ones."""
_LABEL_TYPES = {
    "class": pa.string(),
    "classes": pa.list_(pa.string()),
    "number": pa.float64(),
}


def _schema(task: str, further: Further, row: RowColumns) -> pa.Schema:
    text = pa.large_string()
    head = {"id": text, "label": _LABEL_TYPES.get(TASKS[task].label, text)}
    head |= {"text": text} if row.has_text else {}
    return pa.schema(head | row.types | PROVENANCE | dict(further) | {"data": text, "metadata": text})


def parsed(texts: list[str | None]) -> list[Any]:
    values: list[Any] = from_json(f"[{','.join([text or 'null' for text in texts])}]")
    return values


def _flat(page: Page, row: RowColumns) -> Page:
    """With the text and the row's cells in columns of their own."""
    page = spread(page, row)
    if not row.has_text:
        return page
    texts: list[str | None] = [None] * len(page["data"])
    rest = texts.copy()
    for at, own in enumerate(page["data"]):
        if own is None or own == "{}":
            continue
        if own[:9] == '{"text":"' and '"' not in (text := own[9:-2]) and "\\" not in text:
            others = None
        else:
            others = from_json(own) if '"text":' in own else {}
            text = others.pop("text", None)
        if isinstance(text, str) and text.strip():
            texts[at], rest[at] = text, json_text(others) if others else None
        else:
            rest[at] = own
    return page | {"text": texts, "data": rest}


def _each(write: Callable[[Any], str], column: list[Any]) -> list[str]:
    """For a column with few distinct values."""
    return list(map({value: write(value) for value in set(column)}.__getitem__, column))


def _cells(texts: list[str | None]) -> list[str]:
    """As the csv module quotes them, which takes ten times as long."""
    if not any(texts):
        return [""] * len(texts)
    cells = [text if text and text[0].isalnum() else guarded(text) if text else "" for text in texts]
    whole = "".join(cells)
    if not any(mark in whole for mark in ',"\r\n'):
        return cells
    return [
        '"' + cell.replace('"', '""') + '"'
        if '"' in cell or "," in cell or "\n" in cell or "\r" in cell
        else cell
        for cell in cells
    ]


# Confidences have ten thousand steps, and writing a float takes longer than looking it up.
_number = lru_cache(2**14, typed=True)(lambda value: str(value).lower())


def _cell(value: Any) -> str:
    return _cells([value])[0] if value is None or isinstance(value, str) else _number(value)


def _label_cell(text: str | None) -> str:
    return _cell(text if text is None or text[0] in "[{" else from_json(text))


def write_csv(pages: Iterable[Page], task: str, further: Further, row: RowColumns) -> Iterator[bytes]:
    def column(name: str, values: list[Any]) -> list[str]:
        if name in ("id", "text", "labelled_at", "data", "metadata"):
            return _cells(values)
        return _each(_label_cell if name == "label" else _cell, values)

    names = _schema(task, further, row).names
    yield f"{','.join(_cells(names))}\r\n".encode()
    for page in (_flat(page, row) for page in pages):
        rows = zip(*(column(name, page[name]) for name in names), strict=True)
        yield "\r\n".join([*map(",".join, rows), ""]).encode()


def _json(value: Any) -> str:
    return encode_basestring(value) if isinstance(value, str) else "null" if value is None else _number(value)


def write_jsonl(
    pages: Iterable[Page], task: str, further: Further, _: RowColumns | None = None
) -> Iterator[bytes]:
    """The further columns go into `metadata`, where a table's end up too when it is uploaded."""
    names = [*PROVENANCE, *further]
    line = (
        '{"id":%s,"label":%s,"data":%s,"metadata":{%s' + ",".join(f'"{name}":%s' for name in names) + "}}\n"
    )
    for page in pages:
        rows = zip(
            map(encode_basestring, page["id"]),
            *([text or "null" for text in page[name]] for name in ("label", "data")),
            [f"{text[1:-1]}," if text else "" for text in page["metadata"]],
            *(_each(_json, page[name]) for name in names),
            strict=True,
        )
        yield "".join(map(line.__mod__, rows)).encode()


class Outlet(io.BytesIO):
    """pyarrow counts what it has written, and never seeks."""

    def drain(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written


def write_parquet(pages: Iterable[Page], task: str, further: Further, row: RowColumns) -> Iterator[bytes]:
    schema, outlet = _schema(task, further, row), Outlet()
    with pq.ParquetWriter(outlet, schema) as writer:
        for page in pages:
            labels = parsed(page["label"]) if TASKS[task].labels_whole_items else page["label"]
            writer.write_table(pa.Table.from_pydict(_flat(page, row) | {"label": labels}, schema))
            yield outlet.drain()
    yield outlet.drain()


WRITERS: dict[Format, tuple[str, Callable[[Iterable[Page], str, Further, RowColumns], Iterator[bytes]]]] = {
    "csv": ("text/csv", write_csv),
    "jsonl": ("application/x-ndjson", write_jsonl),
    "parquet": ("application/vnd.apache.parquet", write_parquet),
}
