"""Writing small files, and reading them back as plain items."""

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextpick.formats.batch import FormatError
from nextpick.formats.limits import DEFAULT_LIMITS
from nextpick.formats.options import ReadOptions
from nextpick.formats.read import read_file


def plain(batch):
    items = [{"id": item} for item in batch.ids]
    for name, column in batch.columns.items():
        assert column.values.dtype == np.float32
        values = column.values
        if column.counts is not None:
            values = np.split(values, np.cumsum(column.counts)[:-1])
        for position, value in zip(column.at, values, strict=True):
            items[position][name] = value.tolist()
    for name, given in (("label", batch.labels), ("data", batch.data), ("metadata", batch.metadata)):
        for item, value in zip(items, given or [None] * len(items), strict=True):
            if value is not None:
                item[name] = value
    if batch.table and (names := batch.table.numeric):
        columns = [np.asarray(batch.table.cells[name].cast("float64", safe=False)) for name in names]
        for item, row in zip(items, np.column_stack(columns).tolist(), strict=True):
            pairs = zip(names, row, strict=True)
            item["features"] = {name: value for name, value in pairs if not np.isnan(value)}
    return items


def batches(path, format=None, limits=DEFAULT_LIMITS, **options):
    return list(read_file(path, format, ReadOptions(**options), limits))


def read(path, *args, **options):
    return [item for batch in batches(path, *args, **options) for item in plain(batch)]


def refusal(path, *args, **options):
    with pytest.raises(FormatError) as caught:
        read(path, *args, **options)
    return caught.value


def text_file(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def npz_file(folder, **arrays):
    np.savez(folder / "items.npz", **arrays)
    return folder / "items.npz"


def arrow_file(folder, kind, columns):
    """`kind` is parquet, file or stream; the last two may end in -zstd or -lz4."""
    table = pa.table(columns)
    if kind == "parquet":
        pq.write_table(table, folder / "items.parquet")
        return folder / "items.parquet"
    container, _, compression = kind.partition("-")
    new = pa.ipc.new_file if container == "file" else pa.ipc.new_stream
    options = pa.ipc.IpcWriteOptions(compression=compression or None)
    with new(folder / "items.arrow", table.schema, options=options) as writer:
        writer.write_table(table)
    return folder / "items.arrow"


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def xlsx_file(folder, book):
    book.save(folder / "items.xlsx")
    return folder / "items.xlsx"
