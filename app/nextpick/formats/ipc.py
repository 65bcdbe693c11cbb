"""Arrow IPC files and streams, mapped into memory and let go of piece by piece."""

import mmap
import struct
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from nextpick.formats.arrow_table import read_arrow_table
from nextpick.formats.arrow_values import pieces
from nextpick.formats.batch import Batch, invalid_file
from nextpick.formats.limits import Limits, check_limit
from nextpick.formats.source import Source

FILE_MAGIC = b"ARROW1"
END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"

# The places of fields in Arrow's File.fbs and Message.fbs.
FOOTER_DICTIONARIES, FOOTER_BATCHES = 2, 3
MESSAGE_HEADER, DICTIONARY_DATA, BATCH_BUFFERS, BATCH_COMPRESSION = 2, 1, 2, 3


def read_ipc(source: Source) -> Iterator[Batch]:
    # The map closes with the last array that points into it.
    with source.path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    buffer, limits = pa.py_buffer(mapped), source.limits
    is_file = mapped[: len(FILE_MAGIC)] == FILE_MAGIC
    # A stream cut between two batches would otherwise pass for a shorter one.
    if not is_file and mapped[-len(END_OF_STREAM) :] != END_OF_STREAM:
        raise invalid_file("The file is truncated or not Arrow: it has no end-of-stream marker.")
    _check_compressed(_file_messages(buffer) if is_file else pa.ipc.MessageReader.open_stream(buffer), limits)
    opener = pa.ipc.open_file if is_file else pa.ipc.open_stream

    def batches() -> Iterator[pa.RecordBatch]:
        reader = opener(buffer, options=pa.ipc.IpcReadOptions(use_threads=False))
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch.validate(full=True)
            for piece, _ in pieces(batch, limits):
                yield piece
                if hasattr(mmap, "MADV_DONTNEED"):
                    mapped.madvise(mmap.MADV_DONTNEED)

    return read_arrow_table(opener(buffer).schema, batches, source)


def _check_compressed(messages: Iterator[pa.Message], limits: Limits) -> None:
    """pyarrow allocates whatever a compressed buffer claims to need, and has no call that tells it first."""
    total = 0
    for message in messages:
        if message.type not in ("record batch", "dictionary"):
            continue
        metadata = message.metadata
        batch = _child(metadata, _root(metadata), MESSAGE_HEADER)
        if message.type == "dictionary":
            batch = _child(metadata, batch, DICTIONARY_DATA)
        if not _child(metadata, batch, BATCH_COMPRESSION):
            continue
        buffers = _structs(metadata, _child(metadata, batch, BATCH_BUFFERS), "<qq")
        # Each compressed buffer opens with its real length.
        size = sum(max(0, _number(message.body, start, "<q")) for start, length in buffers if length)
        total += size
        check_limit(size, limits.block_bytes, "bytes in one compressed batch (write smaller ones)")
        limits.check_decompressed(total)


def _file_messages(buffer: pa.Buffer) -> Iterator[pa.Message]:
    footer_end = len(buffer) - len(FILE_MAGIC) - 4
    if buffer[-len(FILE_MAGIC) :].to_pybytes() != FILE_MAGIC:
        raise invalid_file("The file is truncated: it has no Arrow footer.")
    footer = buffer[footer_end - _number(buffer, footer_end, "<i") : footer_end]
    for field in (FOOTER_DICTIONARIES, FOOTER_BATCHES):
        for start, _, _ in _structs(footer, _child(footer, _root(footer), field), "<qi4xq"):
            yield pa.ipc.read_message(buffer[start:])


def _number(buffer: pa.Buffer, at: int, layout: str) -> int:
    return int(struct.unpack_from(layout, buffer, at)[0])


def _root(buffer: pa.Buffer) -> int:
    return _number(buffer, 0, "<I")


def _child(buffer: pa.Buffer, table: int, field: int) -> int:
    """Where the table or vector in a FlatBuffers table's field starts, or 0 if there is none."""
    vtable = table - _number(buffer, table, "<i")
    slot = 4 + 2 * field
    offset = _number(buffer, vtable + slot, "<H") if slot < _number(buffer, vtable, "<H") else 0
    return offset and table + offset + _number(buffer, table + offset, "<I")


def _structs(buffer: pa.Buffer, vector: int, layout: str) -> Iterator[tuple[Any, ...]]:
    for index in range(_number(buffer, vector, "<I") if vector else 0):
        yield struct.unpack_from(layout, buffer, vector + 4 + index * struct.calcsize(layout))
