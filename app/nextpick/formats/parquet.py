"""Parquet, decoded page by page, so that the size of a row group does not matter."""

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nextpick.batching import batched_by_size
from nextpick.formats.arrow_table import read_arrow_table
from nextpick.formats.batch import Batch, invalid_file
from nextpick.formats.limits import BATCH_BYTES, Limits, check_limit, items_per_batch
from nextpick.formats.source import Source

VALUE_BYTES = {"INT64": 8, "DOUBLE": 8, "INT96": 12}
PLAUSIBLE_COMPRESSION = 100
_open = partial(pq.ParquetFile, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True)


def read_parquet(source: Source) -> Iterator[Batch]:
    path, limits = source.path, source.limits
    with pa.OSFile(str(path)) as stream:
        file = _open(stream)
        check_limit(file.metadata.num_rows, limits.items, "items")
        _check_footer(path, file.metadata)
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        sizes = [_declared_bytes(group, file.schema, limits) for group in groups]
        limits.check_decompressed(sum(sizes))

        def batches() -> Iterator[pa.RecordBatch]:
            count = 0
            for index, (group, size) in enumerate(zip(groups, sizes, strict=True)):
                if not group.num_rows:
                    continue
                check_limit(size // group.num_rows, limits.item_bytes, "bytes in a row")
                step = items_per_batch(size / group.num_rows)
                for batch in _joined(_read_group(stream, file, index, size, limits), step):
                    batch.validate(full=True)
                    count += batch.num_rows
                    yield batch
            if count != file.metadata.num_rows:
                raise invalid_file("The file is corrupt: it has lost rows.")

        yield from read_arrow_table(file.schema_arrow, batches, source)


class _Unreadable(io.FileIO):
    def read(self, size: int | None = -1, /) -> bytes:
        raise EOFError


def _check_footer(path: Path, metadata: pq.FileMetaData) -> None:
    """Asked about a column whose entry in the footer is corrupt, pyarrow aborts the whole process.

    Its reader meets the same fault with an exception, while it sets up a row group. So each is set up once,
    on a file that stops the reader at the first byte of data, which no limit has been applied to yet.
    """
    with _Unreadable(path) as stream:
        file = _open(stream, metadata=metadata)
        for index in range(metadata.num_row_groups):
            if metadata.row_group(index).num_columns != metadata.num_columns:
                raise invalid_file("The file is corrupt: it has lost columns.")
            with suppress(EOFError):
                next(file.iter_batches(1, row_groups=[index], use_threads=False), None)


def _declared_bytes(group: pq.RowGroupMetaData, schema: pq.ParquetSchema, limits: Limits) -> int:
    total = at_once = stored = 0
    for index in range(group.num_columns):
        column, leaf = group.column(index), schema.column(index)
        width = leaf.length or VALUE_BYTES.get(column.physical_type, 4)
        size = max(column.total_uncompressed_size, column.num_values * width)
        total, stored = total + size, stored + column.total_compressed_size
        # Only sums are declared. One page may hold all of a column's bytes, and one row all of its lists.
        at_once += size if leaf.max_repetition_level else column.total_uncompressed_size
    most = max(limits.block_bytes // 2, PLAUSIBLE_COMPRESSION * stored)
    check_limit(at_once, most, "bytes in a row group that is compressed so well (write smaller groups)")
    return total


def _read_group(
    stream: pa.NativeFile, file: pq.ParquetFile, index: int, size: int, limits: Limits
) -> Iterator[pa.RecordBatch]:
    """A long string can be stored once for many values, and decoding copies it for each."""
    group = file.metadata.row_group(index)
    reader = partial(_open, stream, metadata=file.metadata)
    row_bytes, kept_encoded, probed = size / group.num_rows, [], []
    columns = {at: group.column(at) for at in range(group.num_columns)}
    for at, column in columns.items():
        if "DELTA_BYTE_ARRAY" in column.encodings:
            row_bytes += min(column.total_uncompressed_size, limits.item_bytes // 8)
        elif column.physical_type == "BYTE_ARRAY" and column.has_dictionary_page:
            if column.total_uncompressed_size * column.num_values <= BATCH_BYTES // len(columns):
                continue
            if file.schema.column(at).max_repetition_level:
                kept_encoded.append(at)
            else:
                probed.append(at)
    if probed:
        probe = reader(read_dictionary=probed).reader
        first = next(probe.iter_batches(1, [index], column_indices=probed, use_threads=False))
        row_bytes += sum(map(_longest_entries, first.columns))
    file = reader(read_dictionary=kept_encoded) if kept_encoded else file
    yield from file.iter_batches(items_per_batch(row_bytes), [index], use_threads=False)


def _longest_entries(array: pa.Array) -> int:
    if isinstance(array, pa.StructArray):
        return sum(_longest_entries(array.field(at)) for at in range(array.type.num_fields))
    if not isinstance(array, pa.DictionaryArray):
        return 0
    return int(pc.max(pc.binary_length(array.dictionary)).as_py() or 0)


def _joined(batches: Iterator[pa.RecordBatch], step: int) -> Iterator[pa.RecordBatch]:
    """Batches that were cut short for a long string that they turned out not to hold."""

    def fullness(batch: pa.RecordBatch) -> float:
        return float(max(batch.get_total_buffer_size() / BATCH_BYTES, batch.num_rows / step))

    for some in batched_by_size(batches, fullness, 1 / 2):
        yield from pa.Table.from_batches(some).combine_chunks().to_batches()
