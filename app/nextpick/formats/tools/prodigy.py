"""Prodigy's `db-out`. Each line is a question, which was accepted, rejected or ignored."""

from collections.abc import Iterator
from typing import Any

from nextpick.formats.batch import FormatError
from nextpick.formats.boxes import around
from nextpick.formats.objects import Record
from nextpick.formats.options import ReadOptions
from nextpick.formats.tools.answer import Answer, rest, span
from nextpick.formats.values import shown
from nextpick.images import SIZE_KEYS, image_data, unpack_data_uri

_ANSWERS = ("accept", "reject", "ignore")
_SIDES = ("width", "height")
_OWN = ("id", "image", "label", "answer", "accept", "options", "spans", "tokens", "config", *_SIDES)
_PARTIAL = "An accepted suggestion of one span or box does not say that there is no other, so it is no label."


def recognises(record: Record) -> bool:
    answered = record.get("answer") in _ANSWERS
    return "_input_hash" in record or (
        answered and not record.keys().isdisjoint(("label", "accept", "spans"))
    )


def answers(record: Record, options: ReadOptions) -> Iterator[Answer]:
    text, view = options.text_column or "text", record.get("_view_id", "")
    item = {
        "id": record.get("id", record.get("_input_hash")),
        "text": record.get(text),
        "metadata": rest({k: v for k, v in record.items() if not k.startswith("_")}, text, *_OWN),
    }
    if isinstance(image := record.get("image"), str):
        size = {key: record[side] for key, side in zip(SIZE_KEYS, _SIDES, strict=True) if side in record}
        inline = image.startswith("data:")
        item["data"] = (image_data(unpack_data_uri(image)) if inline else {"image": image}) | size
    who = record.get("_annotator_id") or record.get("_session_id")
    if record.get("answer") not in (None, *_ANSWERS):
        raise FormatError(f"The answer must be {', '.join(_ANSWERS)}, not {shown(record['answer'])}.")
    binary = "label" in record and "accept" not in record and view in ("", "classification", "text", "html")
    if binary and not record.get("spans") and record.get("answer") in ("accept", "reject"):
        yield Answer(item, annotator=who, verdict=(record["label"], record["answer"] == "accept"))
    elif record.get("answer") != "accept":
        yield Answer(item, note="Rejected, ignored and unanswered questions give no label.")
    elif "accept" in record:
        several = record.get("config", {}).get("choice_style") == "multiple"
        # Each sitting may number its options in its own way.
        names = {
            o["id"]: o["text"] for o in record.get("options", ()) if type(o["id"]) is int and "text" in o
        }
        chosen: Any = [names.get(choice, choice) for choice in record["accept"]] or ([] if several else None)
        yield Answer(item, chosen, who, "multilabel" if several else None)
    elif view in ("ner", "spans", "image"):
        yield Answer(item, note=_PARTIAL)
    elif "label" in record and not view.endswith("_manual"):
        yield Answer(item, annotator=who, verdict=(record["label"], True))
    else:
        kept = [part for part in record.get("spans", ()) if part.get("answer", "accept") == "accept"]
        parts = [_box(p) if image else span(p["start"], p["end"], p["label"]) for p in kept]
        yield Answer(item, parts, who, "detection" if image else "tokens")


def _box(part: dict[str, Any]) -> Record:
    return around(*zip(*part["points"], strict=True)) | {"label": part["label"]}
