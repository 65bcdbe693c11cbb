"""What one row of a tool's export says."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from nextpick.formats.objects import Record


@dataclass(frozen=True)
class Answer:
    item: Record
    """Its fields, without the label."""
    label: Any = None
    """Classes are a list, however many there are."""
    annotator: Any = None
    task: str | None = None
    """Where the label's shape may not tell it, as when it is empty."""
    verdict: tuple[Any, bool] | None = None
    """In place of a label: a class, and whether the item has it."""
    note: str | None = None
    """Why something was passed over."""


def span(start: Any, end: Any, label: Any) -> dict[str, Any]:
    return {"start": int(start), "end": int(end), "label": label}


def from_utf16(text: str, offset: int) -> int:
    """An offset in characters, from one that JavaScript has counted, with two units for an emoji."""
    return offset - bisect_left(_wide_characters(text), offset)


@lru_cache(maxsize=1)
def _wide_characters(text: str) -> list[int]:
    return [found.start() + before for before, found in enumerate(re.finditer("[^\0-\uffff]", text))]


def rest(record: Record, *known: str | None) -> Record | None:
    """The keys that the tool only carries along."""
    return {key: value for key, value in record.items() if key not in known and value is not None} or None
