"""Checks on ids, names and free JSON values, so that any database can store them."""

import math
import re
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json, to_json

from nextpick.formats.batch import FormatError
from nextpick.formats.limits import Limits, check_limit

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_SCALARS = frozenset({str, int, float, bool, type(None)})


def shown(value: object) -> str:
    """A value for a message: short, and with control characters escaped."""
    short = reprlib.Repr()
    short.maxstring = 80
    return short.repr(value)


def invalid(item: str, field: str, problem: str) -> FormatError:
    return FormatError(f"Item {item!r}: {field} {problem}.", item=item, field=field)


def parse_json(text: str | bytes, where: str, *, code: str = "invalid_file") -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise FormatError(f"{where} is nested too deeply.", code="limit_exceeded") from error
        raise FormatError(f"{where} is not valid JSON: {error}.", code=code) from error


def checked_name(value: object, where: str, field: str, limits: Limits) -> str:
    """An id or a class: a string, or an integer that stands for its decimal string."""
    if type(value) is int:
        check_limit(value.bit_length() // 4, limits.id_bytes, f"digits in {where}", field=field)
        value = str(value)
    if value is None or (isinstance(value, str) and not value.strip()):
        problem = "is missing"
    elif not isinstance(value, str):
        problem = f"must be a string or an integer, not {shown(value)}"
    elif UNSTORABLE.search(value):
        problem = f"holds a NUL character or a lone surrogate: {shown(value)}"
    else:
        check_limit(len(value.encode()), limits.id_bytes, f"bytes in {where}", field=field)
        return value
    raise FormatError(f"{where[0].upper()}{where[1:]} {problem}.", field=field)


def checked_ids(values: Sequence[Any], places: Sequence[int], unit: str, limits: Limits) -> list[str]:
    """An item with a bad id is known only by its place, such as line 7."""
    if set(map(type, values)) == {str} and all(map(str.strip, values)):
        surely_short = 4 * max(map(len, values)) <= limits.id_bytes
        if surely_short and not UNSTORABLE.search("".join(values)):
            return list(values)
    return [
        checked_name(value, f"the id at {unit} {place}", "id", limits)
        for value, place in zip(values, places, strict=True)
    ]


def checked_classes(values: Sequence[Any], limits: Limits) -> list[str]:
    check_limit(len(values), limits.classes, "classes", field="classes")
    classes: dict[str, None] = {}
    for index, value in enumerate(values):
        name = checked_name(value, f"the class at index {index}", "classes", limits)
        if name in classes:
            raise FormatError(f"The class {name!r} is named twice.", field="classes")
        classes[name] = None
    return list(classes)


def checked_label(value: Any, item: str, limits: Limits) -> Any:
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    # pandas writes a missing label as NaN.
    if isinstance(value, float) and math.isnan(value):
        return None
    check_json(value, item, "label", limits)
    return value


def checked_object(value: Any, item: str, field: str, limits: Limits) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise invalid(item, field, f"must be an object, not {shown(value)}")
    check_json(value, item, field, limits)
    return value


def storable_entries(entries: dict[str, Any], limits: Limits) -> dict[str, Any]:
    """Cells that are only carried along, and so must not refuse a file. The largest give way, if any must."""
    with suppress(FormatError):
        check_json(entries, "", "metadata", limits)
        return entries
    text = to_json(entries, inf_nan_mode="null")
    # A backslash is matched with what it escapes, so that an escaped one cannot start a NUL.
    cleaned = from_json(re.sub(rb"(\\\\)|\\u0000", rb"\1", text))
    kept, room = {}, limits.data_bytes // 2
    for size, name in sorted((len(to_json({name: value})), name) for name, value in cleaned.items()):
        room -= size
        kept[name] = cleaned[name] if room > 0 else f"({size:,} bytes, too long to keep)"
    return {name: kept[name] for name in cleaned}


def _is_plain_row(value: Any, limits: Limits) -> bool:
    """A quick look that passes nearly every row of a table. What it doubts is checked value by value."""
    if type(value) is not dict or not _SCALARS.issuperset(map(type, value.values())):
        return False
    try:
        # The first refuses a key that is no string, and the second a lone surrogate.
        "".join(value)
        text = to_json(value)
    except (TypeError, ValueError):
        return False
    return len(text) <= limits.data_bytes and not (b"NaN" in text or b"Inf" in text or b"\\u0000" in text)


def check_json(value: Any, item: str, field: str, limits: Limits) -> None:
    if _is_plain_row(value, limits):
        return
    level, depth = [value], 0
    while level:
        check_limit(depth, limits.json_depth, f"levels of nesting in {field}", item=item, field=field)
        inside: list[Any] = []
        for part in level:
            if isinstance(part, str):
                if UNSTORABLE.search(part):
                    raise invalid(item, field, f"holds a NUL character or a lone surrogate: {shown(part)}")
            elif isinstance(part, dict) and all(isinstance(key, str) for key in part):
                inside += [*part, *part.values()]
            elif isinstance(part, list):
                inside += part
            elif isinstance(part, float):
                if not math.isfinite(part):
                    raise invalid(item, field, "holds NaN or infinity")
            elif part is not None and not isinstance(part, int):
                raise invalid(item, field, f"holds {shown(part)}, which JSON cannot express")
        level, depth = inside, depth + 1
    check_limit(len(to_json(value)), limits.data_bytes, f"bytes in {field}", item=item, field=field)
