"""Items as JSON objects, checked and turned into columns."""

from collections.abc import Mapping, Sequence
from typing import Any

from nextpick.formats.batch import Batch, Column, FormatError
from nextpick.formats.limits import DEFAULT_LIMITS, Limits, check_limit
from nextpick.formats.numeric import AXES, column_from_lists
from nextpick.formats.values import checked_ids, checked_label, checked_object, invalid, shown

SHOWN_FIELDS = ("text", "image")
FIELDS = ("id", "label", "data", "metadata", *SHOWN_FIELDS, *AXES, "boxes", "token_probabilities")
BOX_SIDES = ("x", "y", "width", "height")
BOX_FIELDS = (*BOX_SIDES, "probabilities", "embedding")


def batch_from_records(
    records: Sequence[Mapping[str, Any]],
    limits: Limits = DEFAULT_LIMITS,
    *,
    places: Sequence[int] | None = None,
    unit: str = "index",
) -> Batch:
    """Null means not given. `places` and `unit` say where each record stood, for one without a usable id."""
    check_limit(len(records), limits.items, "items")
    places = range(len(records)) if places is None else places
    for place, record in zip(places, records, strict=True):
        if not isinstance(record, Mapping):
            raise FormatError(f"The item at {unit} {place} must be an object, not {shown(record)}.")
    ids = checked_ids([record.get("id") for record in records], places, unit, limits)
    given: dict[str, dict[int, Any]] = {field: {} for field in FIELDS}
    for position, record in enumerate(records):
        for field, value in record.items():
            if field not in given:
                raise _unknown(ids[position], field, FIELDS)
            if value is not None:
                given[field][position] = value
    return batch_from_fields(ids, given, limits)


def batch_from_fields(ids: list[str], given: Mapping[str, dict[int, Any]], limits: Limits) -> Batch:
    """`given` holds, for some fields, the JSON values of the items that have one, by position."""
    columns = {
        field: column_from_lists(field, given[field], ids, limits) for field in AXES if given.get(field)
    }
    if tokens := given.get("token_probabilities"):
        _check_counts("token_probabilities", tokens, ids, limits.tokens, "tokens")
        columns["token_probabilities"] = column_from_lists(
            "token_probabilities", tokens, ids, limits, counted=True
        )
    if boxes := given.get("boxes"):
        columns |= _box_columns(boxes, ids, limits)
    labels = {at: checked_label(label, ids[at], limits) for at, label in given.get("label", {}).items()}
    return Batch(
        ids,
        columns,
        labels=_listed(labels, ids),
        data=_objects("data", _data(given, ids), ids, limits),
        metadata=_objects("metadata", given.get("metadata", {}), ids, limits),
    )


def _listed(given: dict[int, Any], ids: list[str]) -> list[Any] | None:
    if all(value is None for value in given.values()):
        return None
    return [given.get(position) for position in range(len(ids))]


def _objects(field: str, given: dict[int, Any], ids: list[str], limits: Limits) -> list[Any] | None:
    return _listed({at: checked_object(value, ids[at], field, limits) for at, value in given.items()}, ids)


def _data(given: Mapping[str, dict[int, Any]], ids: list[str]) -> dict[int, Any]:
    data = dict(given.get("data", {}))
    for field in SHOWN_FIELDS:
        for position, value in given.get(field, {}).items():
            if not isinstance(value, str):
                raise invalid(ids[position], field, f"must be a string, not {shown(value)}")
            data[position] = with_entries(data.get(position), "data", {field: value}, ids[position])
    return data


def with_entries(target: Any, field: str, entries: dict[str, Any], item: str) -> dict[str, Any]:
    """An item's `data` or `metadata`, joined with what was given beside it."""
    if target is None:
        return entries
    if not isinstance(target, dict):
        raise invalid(item, field, f"must be an object, not {shown(target)}")
    for key in target.keys() & entries.keys():
        if target[key] != entries[key]:
            raise invalid(item, field, f"has another {shown(key)} than the one given beside it")
    return target | entries


def _unknown(item: str, field: object, known: Sequence[str], within: str = "") -> FormatError:
    return FormatError(
        f"Item {item!r}: unknown field {shown(field)}{within}. The fields are {', '.join(known)}.",
        code="unknown_field",
        item=item,
        field=shown(field).strip("'"),
    )


def _check_counts(field: str, given: dict[int, Any], ids: list[str], limit: int, what: str) -> None:
    for position, value in given.items():
        if not isinstance(value, list):
            raise invalid(ids[position], field, f"must be a list, not {shown(value)}")
        check_limit(len(value), limit, what, item=ids[position], field=field)


def _box_columns(given: dict[int, Any], ids: list[str], limits: Limits) -> dict[str, Column]:
    _check_counts("boxes", given, ids, limits.boxes, "boxes")
    sides, probabilities, embeddings = {}, {}, {}
    for position, boxes in given.items():
        for box in boxes:
            _check_box(box, ids[position])
        sides[position] = [[box[side] for side in BOX_SIDES] for box in boxes]
        probabilities[position] = [box["probabilities"] for box in boxes]
        vectors = [box["embedding"] for box in boxes if box.get("embedding") is not None]
        if len(vectors) == len(boxes):
            embeddings[position] = vectors
        elif vectors:
            raise invalid(ids[position], "boxes", "must all have an embedding, or none")
    lists = {"boxes": sides, "box_probabilities": probabilities}
    if any(embeddings.values()):
        lists["box_embeddings"] = embeddings
    return {field: column_from_lists(field, lists[field], ids, limits, counted=True) for field in lists}


def _check_box(box: Any, item: str) -> None:
    if not isinstance(box, dict):
        raise invalid(item, "boxes", f"must be objects, not {shown(box)}")
    for field in box:
        if field not in BOX_FIELDS:
            raise _unknown(item, field, BOX_FIELDS, " in a box")
    for field in (*BOX_SIDES, "probabilities"):
        if box.get(field) is None:
            raise invalid(item, "boxes", f"has one without {field}")
