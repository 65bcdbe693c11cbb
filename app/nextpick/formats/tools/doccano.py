"""doccano's JSON Lines, JSON and CSV. An empty label is an item that nobody has labelled."""

import re
from collections.abc import Iterator
from typing import Any

from nextpick.formats.objects import Record
from nextpick.formats.options import ReadOptions
from nextpick.formats.records import BOX_SIDES
from nextpick.formats.tools.answer import Answer, from_utf16, rest, span

_LABELS = ("entities", "bbox", "label", "labels", "cats")
_SPAN_KEYS = ("start_offset", "end_offset", "label")


def recognises(record: Record) -> bool:
    spans = any(
        isinstance(parts := record.get(key), list) and parts and _is_span(parts[0]) for key in _LABELS
    )
    # Releases before 1.6 call the text `data`.
    early = isinstance(record.get("data"), str) and isinstance(record.get("label"), list)
    marked = record.get("Comments") in ([], "[]") and not record.keys().isdisjoint(_LABELS)
    return marked or early or (spans and not record.keys().isdisjoint(("text", "data")))


def answers(record: Record, options: ReadOptions) -> Iterator[Answer]:
    key = options.label_column or next((key for key in _LABELS if key in record), "label")
    text = options.text_column or ("text" if "text" in record else "data")
    item = {
        "id": record.get("id"),
        "text": record.get(text),
        "image": record.get("filename"),
        "metadata": rest(record, "id", "filename", "Comments", key, text),
    }
    label = record.get(key) or None
    if isinstance(label, str):
        label = re.split("#(?=[^#])", label)
    elif isinstance(label, list):
        label = list(map(_part, label))
        if isinstance(item["text"], str) and all(isinstance(p, dict) and "start" in p for p in label):
            label = _in_characters(label, item["text"])
    yield Answer(item, label)


def _in_characters(spans: list[Record], text: str) -> list[Record]:
    """doccano counts UTF-16 units. Scripts that write its format count characters, which their words show."""

    def misfits(reading: list[Record]) -> int:
        edges = [(part["start"], part["end"]) for part in reading]
        cuts = sum(text[at - 1 : at + 1].isalnum() for pair in edges for at in pair if 0 < at < len(text))
        padded = sum(text[at : at + 1].isspace() for start, end in edges for at in (start, end - 1))
        return cuts + padded

    converted = [span(from_utf16(text, s["start"]), from_utf16(text, s["end"]), s["label"]) for s in spans]
    fits = all(part["end"] <= len(text) for part in spans) and not misfits(spans)
    return spans if fits and misfits(converted) else converted


def _is_span(part: Any) -> bool:
    if isinstance(part, list):
        return list(map(type, part)) == [int, int, str]
    return isinstance(part, dict) and "start_offset" in part


def _part(part: Any) -> Any:
    """A span, a box or a class."""
    if _is_span(part):
        return span(*(part if isinstance(part, list) else (part[key] for key in _SPAN_KEYS)))
    is_box = isinstance(part, dict) and "width" in part
    return {key: part[key] for key in (*BOX_SIDES, "label")} if is_box else part
