"""What one row of a tool's export says."""

from dataclasses import dataclass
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
    adds: bool = False
    """The classes join those of the annotator's earlier answers."""
    note: str | None = None
    """Why something was passed over."""


def span(start: Any, end: Any, label: Any) -> dict[str, Any]:
    return {"start": int(start), "end": int(end), "label": label}


def rest(record: Record, *known: str | None) -> Record | None:
    """The keys that the tool only carries along."""
    return {key: value for key, value in record.items() if key not in known and value is not None} or None
