"""Items as request bodies of some megabytes each."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from nextpick.client.connection import json_bytes

PART_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Part:
    content: bytes
    media_type: str
    items: int
    query: Mapping[str, Any] = field(default_factory=dict)
    """What the service must be told to read it. The same for all parts of a snapshot."""


def record_parts(records: Iterable[Mapping[str, Any]]) -> Iterator[Part]:
    lines: list[bytes] = []
    size = 0
    for record in records:
        lines.append(json_bytes(record))
        if (size := size + len(lines[-1])) >= PART_BYTES:
            yield Part(b"\n".join(lines), "application/x-ndjson", len(lines))
            lines, size = [], 0
    if lines:
        yield Part(b"\n".join(lines), "application/x-ndjson", len(lines))
