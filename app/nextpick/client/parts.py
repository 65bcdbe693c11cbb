"""Items as request bodies of some megabytes each."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from nextpick.batching import batched_by_size
from nextpick.client.connection import json_bytes

PART_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Part:
    content: bytes
    media_type: str
    items: int
    query: Mapping[str, Any] = field(default_factory=dict)
    """What the service must be told to read it. The same for all parts of a snapshot."""


def record_parts(records: Iterable[Mapping[str, Any]], classes: list[str] | None) -> Iterator[Part]:
    # A parsed document takes many times its size, and the service bounds that.
    for run in batched_by_size(map(json_bytes, records), len, PART_BYTES // 4):
        yield json_part(run, classes)


def json_part(records: list[bytes], classes: list[str] | None) -> Part:
    content = b'{"items":[%b],"classes":%b}' % (b",".join(records), json_bytes(classes))
    return Part(content, "application/json", len(records))
