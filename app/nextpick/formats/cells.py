"""What a table's cell means as a number, a category or a date, however its file typed it."""

import math
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "?"})
NO_NUMBER = MISSING | {"none", "-", "–", "—"}
"""Among categories, these further ones may be meant."""
TRUTHS = {"true": True, "t": True, "yes": True, "y": True, "1": True} | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
_LONGEST_DATE = 100
_TIME = r"([ T,]+\d\d?:\d\d.*)?"
DAY_AND_MONTH = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}")
_OTHER_DATES = [
    re.compile(date + _TIME, re.IGNORECASE)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)[-/ ](?P<month>[a-z]{3,9})[-/ ](?P<year>\d{2,4})",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_CLOCK = re.compile(
    r"[ T,]+(\d\d?):(\d\d)(?::(\d\d?(?:[.,]\d+)?))? *(?:([ap])\.?m\b\.?)?"
    r" *[a-z]{0,5} *(?:[-+]\d\d?:?\d{0,2})?(?: *\(\w+\))?",
    re.IGNORECASE,
)
_MONTHS = "january february march april may june july august september october november december"


def as_category(cell: Any) -> str:
    """`7`, `7.0` and `"7"` are one category, as are `True` and `"TRUE"`. A gap is the empty string."""
    if cell is None:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).split()).casefold().rstrip(".")
    return "" if text in MISSING else re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def as_number(cell: Any) -> float:
    """NaN for a gap. Like the next two, it raises ValueError for a cell of another kind."""
    if type(cell) in (int, float):
        return float(cell)
    text = as_category(cell)
    return math.nan if text in NO_NUMBER else float(TRUTHS.get(text, text))


def as_truth(cell: Any) -> float:
    text = as_category(cell)
    if text and text not in TRUTHS:
        raise ValueError(text)
    return float(TRUTHS.get(text, math.nan))


def as_moment(cell: Any, day_first: bool = False) -> float:
    """Seconds since 1970 on the cell's own clock, since the local hour says more than the hour in UTC."""
    if not as_category(cell):
        return math.nan
    text = str(cell).strip()
    if len(text) > _LONGEST_DATE:
        raise ValueError(text)
    if text[4:5] == "-":
        with suppress(ValueError):
            return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
    if short := DAY_AND_MONTH.fullmatch(text):
        day, month = (short[1], short[3]) if day_first else (short[3], short[1])
        return _midnight(short[4], month, day) + _time_of_day(short[5])
    for pattern in _OTHER_DATES:
        if found := pattern.fullmatch(text):
            return _midnight(found["year"], found["month"], found["day"]) + _time_of_day(found[4])
    raise ValueError(text)


def _midnight(year: str, month: str, day: str) -> float:
    """A year of two digits is the one nearest to today."""
    earliest = datetime.now(UTC).year - 50
    full_year = earliest + (int(year) - earliest) % 100 if len(year) == 2 else int(year)
    names = [name[: len(month)] for name in _MONTHS.split()]
    number = int(month) if month.isdigit() else 1 + names.index(month.lower())
    return datetime(full_year, number, int(day), tzinfo=UTC).timestamp()


def _time_of_day(text: str | None) -> float:
    if text is None:
        return 0
    if not (clock := _CLOCK.fullmatch(text)):
        raise ValueError(text)
    hour, minute, second = int(clock[1]), int(clock[2]), float((clock[3] or "0").replace(",", "."))
    if hour > (12 if clock[4] else 23) or minute > 59 or second >= 60:
        raise ValueError(text)
    if clock[4]:
        hour = hour % 12 + 12 * (clock[4].lower() == "p")
    return 3600 * hour + 60 * minute + second
