"""doccano's JSON Lines, JSON and CSV. An empty label is an item that nobody has labelled."""

from collections.abc import Iterator
from typing import Any

from nextpick.formats.objects import Record
from nextpick.formats.options import ReadOptions
from nextpick.formats.records import BOX_SIDES
from nextpick.formats.tools.answer import Answer, rest, span

_LABELS = ("entities", "bbox", "label", "labels", "cats")


def recognises(record: Record) -> bool:
    spans = any(isinstance(parts := record.get(key), list) and parts and _span(parts[0]) for key in _LABELS)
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
        label = label.split("#")
    elif isinstance(label, list):
        label = [_span(part) or _box(part) or part for part in label]
    yield Answer(item, label)


def _span(part: Any) -> Record | None:
    if isinstance(part, list) and list(map(type, part)) == [int, int, str]:
        return span(*part)
    if isinstance(part, dict) and "start_offset" in part:
        return span(part["start_offset"], part["end_offset"], part["label"])
    return None


def _box(part: Any) -> Record | None:
    is_box = isinstance(part, dict) and "width" in part
    return {key: part[key] for key in (*BOX_SIDES, "label")} if is_box else None
