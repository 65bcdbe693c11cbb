"""Parquet, decoded page by page, so that the size of a row group does not matter."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.limits import Limits, check_limit, items_per_batch
from nextpick.formats.options import ReadOptions
from nextpick.formats.table import read_arrow_table

BUFFER_BYTES = 2**16
VALUE_BYTES = {"INT64": 8, "DOUBLE": 8, "INT96": 12}


def read_parquet(path: Path, options: ReadOptions, limits: Limits) -> Iterator[Batch]:
    with pa.OSFile(str(path)) as source:
        file = pq.ParquetFile(
            source, buffer_size=BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        check_limit(file.metadata.num_rows, limits.items, "items")
        _check_footer(path, file.metadata)
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        sizes = [_declared_bytes(group) for group in groups]
        check_limit(sum(sizes), limits.decompressed_bytes, "bytes after decompression")

        def batches() -> Iterator[pa.RecordBatch]:
            count = 0
            for index, (group, size) in enumerate(zip(groups, sizes, strict=True)):
                if not group.num_rows:
                    continue
                check_limit(size // group.num_rows, limits.item_bytes, "bytes in a row")
                step = items_per_batch(size / group.num_rows + _longest_repeated(source, file, index))
                for batch in file.iter_batches(step, row_groups=[index], use_threads=False):
                    batch.validate(full=True)
                    count += batch.num_rows
                    yield batch
            if count != file.metadata.num_rows:
                raise FormatError("The file is corrupt: it has lost rows.", code="invalid_file")

        yield from read_arrow_table(file.schema_arrow, batches, options, limits)


class _Unreadable(io.FileIO):
    def read(self, size: int | None = -1, /) -> bytes:
        raise EOFError


def _check_footer(path: Path, metadata: pq.FileMetaData) -> None:
    """Asked about a column whose entry in the footer is corrupt, pyarrow aborts the whole process.

    Its reader meets the same fault with an exception, while it sets up a row group. So each is set up once,
    on a file that stops the reader at the first byte of data, which no limit has been applied to yet.
    """
    with _Unreadable(path) as source:
        file = pq.ParquetFile(source, metadata=metadata, buffer_size=BUFFER_BYTES, pre_buffer=False)
        for index in range(metadata.num_row_groups):
            if metadata.row_group(index).num_columns != metadata.num_columns:
                raise FormatError("The file is corrupt: it has lost columns.", code="invalid_file")
            with suppress(EOFError):
                next(file.iter_batches(1, row_groups=[index], use_threads=False), None)


def _declared_bytes(group: pq.RowGroupMetaData) -> int:
    columns = [group.column(index) for index in range(group.num_columns)]
    return sum(
        max(column.total_uncompressed_size, column.num_values * VALUE_BYTES.get(column.physical_type, 4))
        for column in columns
    )


def _longest_repeated(source: pa.NativeFile, file: pq.ParquetFile, group: int) -> int:
    """A dictionary stores a long string once, and decoding copies it for every row that has it."""
    metadata, names = file.metadata.row_group(group), set(file.schema_arrow.names)
    columns = [metadata.column(index) for index in range(metadata.num_columns)]
    repeated = [
        column.path_in_schema
        for column in columns
        if column.physical_type == "BYTE_ARRAY"
        and column.has_dictionary_page
        and column.path_in_schema in names
    ]
    if not repeated:
        return 0
    probe = pq.ParquetFile(
        source, metadata=file.metadata, read_dictionary=repeated, buffer_size=BUFFER_BYTES, pre_buffer=False
    )
    first = next(probe.iter_batches(1, row_groups=[group], columns=repeated, use_threads=False))
    dictionaries = [column.dictionary for column in first.columns if pa.types.is_dictionary(column.type)]
    return sum(pc.max(pc.binary_length(entries)).as_py() or 0 for entries in dictionaries)
