"""Label Studio's JSON, JSON-MIN and CSV exports. Predictions, drafts and skips are no labels."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from nextpick.formats.batch import FormatError, ambiguous_file
from nextpick.formats.boxes import around_turned, converted
from nextpick.formats.images import IMAGE_SUFFIXES
from nextpick.formats.objects import Record
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.tools.answer import Answer, from_utf16, rest, span
from nextpick.formats.values import parse_json
from nextpick.images import SIZE_KEYS

_ABOUT = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_IMAGES = ("image", "img", "image_url")
_CONTROLS = ("label", "choice", "sentiment", "labels", "choices")
_READ = {"choices", "labels", "rectanglelabels", "number", "rating", "taxonomy"}


def recognises(record: Record) -> bool:
    whole = isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list)
    return whole or record.keys() >= {"annotation_id", "lead_time"}


def answer_column(records: Sequence[Any]) -> str | None:
    """Where a flat export has its answers. One row may not show it, since a choice is a bare string."""
    flat = [one for one in records if isinstance(one, dict) and not isinstance(one.get("data"), dict)]
    untouched = [one for one in flat if one.get("annotation_id") is None]
    given = {key for one in untouched for key, value in one.items() if value is not None}.union(_ABOUT)
    cells = [(key, value) for one in flat for key, value in one.items() if value and key not in given]
    shaped = set()
    for key, value in cells:
        with suppress(FormatError):
            shaped |= {str(key)} if _values(_cell(value)) else set()
    if shaped:
        _check_one_question(shaped)
        return shaped.pop()
    keys = {str(key) for key, _ in cells}
    usual = [key for name in _CONTROLS for key in sorted(keys) if key.lower() == name]
    return next(iter(usual or (keys if untouched and len(keys) == 1 else ())), None)


def answers(record: Record, options: ReadOptions) -> Iterator[Answer]:
    if not isinstance(record.get("data"), dict):
        yield _flat(record, options)
        return
    item = _item(record.get("id"), record["data"], options)
    yield Answer(item)
    for annotation in record.get("annotations", ()):
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            continue
        results = [r for r in annotation["result"] if options.label_column in (None, r.get("from_name"))]
        read = [result for result in results if result["type"] in _READ]
        _check_one_question({str(result.get("from_name")) for result in read})
        who = annotation.get("completed_by")
        if results and not read:
            yield Answer(item, note=f"Results of the type {results[0]['type']!r} are not read.")
        else:
            values = [result | result["value"] for result in read]
            yield _answer(item, values, who.get("email", who.get("id")) if isinstance(who, dict) else who)


def _check_one_question(controls: set[str]) -> None:
    if len(controls) > 1:
        raise ambiguous_file(
            f"The annotations answer several questions. Set {option('label_column')} to one of "
            f"{', '.join(sorted(controls))}."
        )


def _flat(record: Record, options: ReadOptions) -> Answer:
    """The task's data and the answers stand side by side, each under its own name."""
    cells = {key: _cell(value) for key, value in record.items() if key not in _ABOUT}
    shaped = [key for key, value in cells.items() if _values(value)]
    usual = [key for name in _CONTROLS for key in cells if key.lower() == name]
    key = options.label_column or next(iter(shaped + usual), None)
    item = _item(record.get("id"), rest(record, *_ABOUT, key) or {}, options)
    if record.get("annotation_id") is None:
        return Answer(item)
    if key is None:
        return Answer(
            item, note=f"Annotations without a label were passed over. See {option('label_column')}."
        )
    return _answer(
        item,
        _values(cell := cells.get(key)) or [{"choices": [] if cell is None else [cell]}],
        record.get("annotator"),
    )


def _cell(value: Any) -> Any:
    nested = isinstance(value, str) and value.startswith(('[{"', '{"choices"'))
    return parse_json(value, "A cell") if nested else value


def _values(cell: Any) -> list[Record] | None:
    values = cell if isinstance(cell, list) else [cell]
    return values if values and all(isinstance(v, dict) and _READ & v.keys() for v in values) else None


def _item(item: Any, data: Record, options: ReadOptions) -> Record:
    image = options.image_column or next((key for key in _IMAGES if key in data), None)
    text = options.text_column or "text"
    strings = [key for key, value in data.items() if isinstance(value, str)]
    if text not in data and not (image or options.text_column) and len(strings) == 1:
        is_image = data[strings[0]].partition("?")[0].lower().endswith(IMAGE_SUFFIXES)
        text, image = (text, strings[0]) if is_image else (strings[0], None)
    shown = rest({"text": data.get(text), "image": data.get(image or "")})
    return {"id": item, "data": shown or data, "metadata": rest(data, text, image)}


def _answer(item: Record, values: list[Record], who: Any) -> Answer:
    label: list[Any] = []
    data = item["data"]
    for value in values:
        if "number" in value:
            return Answer(item, value["number"], who, "regression")
        if "rectanglelabels" in value:
            size = value["original_width"], value["original_height"]
            data |= zip(SIZE_KEYS, size, strict=True)
            box = around_turned(converted([value], size, "percent", "pixels")[0], value.get("rotation"))
            label += [box | {"label": name} for name in value["rectanglelabels"]]
        elif "labels" in value:
            label += [span(*_offsets(value, data.get("text")), name) for name in value["labels"]]
        else:
            label += value.get("choices") or [path[-1] for path in value.get("taxonomy", ())]
            label += [value["rating"]] if "rating" in value else []
    return Answer(item, label, who)


def _offsets(value: Record, text: str | None) -> tuple[int, int]:
    """Some releases count as JavaScript does, with two units for an emoji."""
    given = value["start"], value["end"]
    if not text or not isinstance(marked := value.get("text"), str):
        return given
    readings = given, (from_utf16(text, given[0]), from_utf16(text, given[1]))
    return next((r for r in readings if r[1] - r[0] == len(marked) and text.startswith(marked, r[0])), given)
