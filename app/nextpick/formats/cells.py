"""What a table's cell means as a number, a category or a date, however its file typed it."""

import math
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from dateutil import parser

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "?"})
NO_NUMBER = MISSING | {"none", "-", "–", "—"}
"""Among categories, these further ones may be meant."""
TRUTHS = {"true": True, "t": True, "yes": True, "y": True, "1": True} | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
_LONGEST_DATE = 100
_TIME = r"([ T,]+\d\d?:\d\d.*)?"
DAY_AND_MONTH = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}")
_OTHER_DATES = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9}\.? \d\d?,? \d{4})" + _TIME,
    re.IGNORECASE,
)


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
        # dateutil would swap a month above 12 with the day.
        if int(short[3 if day_first else 1]) > 12:
            raise ValueError(text)
    elif not _OTHER_DATES.fullmatch(text):
        raise ValueError(text)
    moment = parser.parse(text, dayfirst=day_first and bool(short), ignoretz=True)
    return moment.replace(tzinfo=UTC).timestamp()
