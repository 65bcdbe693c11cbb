"""Turns a buffered request body into batches."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from nextpick.formats.batch import Batch
from nextpick.formats.for_pool import read_for_pool
from nextpick.formats.limits import BATCH_BYTES, BATCH_ITEMS, Limits
from nextpick.formats.options import ReadOptions
from nextpick.formats.read import MEDIA_TYPES, adjusted, format_of_name
from nextpick.formats.records import batch_from_records
from nextpick.schemas.fields import MAX_CLASSES
from nextpick.schemas.snapshots import FileOptions, SnapshotHead, SnapshotQuery
from nextpick_server.core import memory
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Invalid, UnsupportedMediaType
from nextpick_server.core.settings import MIB, Settings
from nextpick_server.store import pool_columns
from nextpick_server.store import pools as pool_store
from nextpick_server.web.bodies import parse_json

ANY_FILE = "file"
_OF_FOLDERS = ("images", "voc", "yolo")
FORMATS = {
    "application/json": "json",
    **MEDIA_TYPES,
    **dict.fromkeys(("application/octet-stream", "application/gzip"), ANY_FILE),
}

_BINARY = ("npz", "npy", "parquet", "arrow")
_BATCH_READER_BYTES = 256 * MIB
_WHOLE_READER_BYTES = 512 * MIB
_WORST_DEFLATE = 1032


def format_of(media_type: str) -> str:
    if media_type not in FORMATS:
        detail = f"The Content-Type of a snapshot is one of {', '.join(FORMATS)}."
        raise UnsupportedMediaType("unsupported_media_type", detail)
    return FORMATS[media_type]


def size_limit(format: str, settings: Settings) -> int:
    return settings.max_json_bytes if format == "json" else settings.max_upload_bytes


def memory_needed(format: str, size: int, *, plain_text: bool = False) -> int:
    """At most, to apply a file of that size. Unless it is plain text, it may unpack to far more."""
    if format == "json":
        return memory.WORST_SWELLING * size
    unpacked = size if plain_text else _WORST_DEFLATE * size
    # Any text may turn out to be a document or a tool's export, which is read whole.
    most = _BATCH_READER_BYTES if format in _BINARY else _WHOLE_READER_BYTES
    # A short row takes more as an item than its text does as JSON.
    return min(4 * memory.WORST_SWELLING * unpacked, most)


def is_plain_text(start: bytes) -> bool:
    """By a file's first bytes."""
    return not start.startswith((b"\x1f\x8b", b"PK", b"PAR1", b"ARROW1")) and b"\0" not in start


def batches(
    db: Database, pool: str | int, path: Path, format: str, query: SnapshotQuery, settings: Settings
) -> Iterator[Batch]:
    is_body = format == "json" and query.format is None
    format = _chosen(format, query)
    binary = format in _BINARY
    limits = Limits(
        decompressed_bytes=settings.max_upload_bytes,
        block_bytes=256 * MIB if binary else settings.max_json_bytes,
        item_bytes=32 * MIB if binary or is_body else 8 * MIB,
        classes=MAX_CLASSES,
    )
    options = ReadOptions(**query.model_dump(include=set(FileOptions.model_fields)))
    if is_body:
        # Parsed, a document takes many times its size. Its batches take less than it does.
        found = _json_batches(path.read_bytes(), limits, settings.max_json_bytes)
        return (adjusted(batch, options, limits) for batch in found)
    with db.read() as conn:
        columns = pool_columns.described(conn, pool_store.get(conn, pool))
    return read_for_pool(path, format, options, columns, limits)


def _chosen(format: str, query: SnapshotQuery) -> str:
    if query.format in _OF_FOLDERS:
        raise Invalid("invalid_file", "A folder is sent with `nextpick upload`.", field="format")
    if query.format is not None or format != ANY_FILE:
        return query.format or format
    if query.filename is None:
        raise UnsupportedMediaType("unsupported_media_type", "Tell the format with `filename` or `format`.")
    return format_of_name(query.filename)


def _json_batches(body: bytes, limits: Limits, max_bytes: int) -> list[Batch]:
    try:
        head = SnapshotHead.model_validate(parse_json(body, max_bytes))
    except ValidationError as error:
        raise RequestValidationError(
            [{**e, "loc": ("body", *e["loc"])} for e in error.errors()], body={}
        ) from None
    if not isinstance(head.items, list):
        raise Invalid("invalid_request", "items: must be a list.", field="items")
    step = max(1, min(BATCH_ITEMS, len(head.items) * BATCH_BYTES // len(body)))
    places = range(len(head.items))
    return [
        replace(
            batch_from_records(head.items[start : start + step], limits, places=places[start : start + step]),
            classes=head.classes,
            embedding_space=head.embedding_space,
        )
        for start in places[::step]
    ]
