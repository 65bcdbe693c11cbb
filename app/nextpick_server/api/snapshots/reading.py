"""Turns a spooled request body into batches."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from nextpick.formats.batch import Batch
from nextpick.formats.limits import BATCH_BYTES, BATCH_ITEMS, Limits
from nextpick.formats.options import ReadOptions
from nextpick.formats.read import MEDIA_TYPES, read_file
from nextpick.formats.records import batch_from_records
from nextpick_server.api.snapshots.schemas import FileOptions, SnapshotHead
from nextpick_server.core import memory
from nextpick_server.core.errors import Invalid, UnsupportedMediaType
from nextpick_server.core.fields import MAX_CLASSES
from nextpick_server.core.settings import MIB, Settings
from nextpick_server.web.bodies import parse_json

FORMATS = {"application/json": "json", **MEDIA_TYPES}

_READER_BYTES = 256 * MIB
"""What reading a file batch by batch takes at most."""


def format_of(media_type: str) -> str:
    if media_type not in FORMATS:
        detail = f"The Content-Type of a snapshot is one of {', '.join(FORMATS)}."
        raise UnsupportedMediaType("unsupported_media_type", detail)
    return FORMATS[media_type]


def size_limit(format: str, settings: Settings) -> int:
    return settings.max_json_bytes if format == "json" else settings.max_upload_bytes


def memory_needed(format: str, size: int) -> int:
    """At most, to apply a file of that size."""
    if format == "json":
        return memory.WORST_SWELLING * size
    # A small compressed file can still unpack to a big one.
    swelling = memory.WORST_SWELLING if format in ("jsonl", "csv", "tsv") else 1000
    return min(swelling * size, _READER_BYTES)


def batches(path: Path, format: str, options: FileOptions, settings: Settings) -> Iterator[Batch]:
    limits = Limits(
        decompressed_bytes=settings.max_upload_bytes,
        block_bytes=256 * MIB,
        # Parsed, a line of text can take forty times its size.
        item_bytes=8 * MIB if format in ("jsonl", "csv", "tsv") else 32 * MIB,
        classes=MAX_CLASSES,
    )
    if format == "json":
        return _from_json(path, limits, settings.max_json_bytes)
    return read_file(
        path, format, ReadOptions(**options.model_dump(include=set(FileOptions.model_fields))), limits
    )


def _from_json(path: Path, limits: Limits, max_bytes: int) -> Iterator[Batch]:
    # Parsed, a document takes many times its size. Its batches take less than it does.
    yield from _json_batches(path.read_bytes(), limits, max_bytes)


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
