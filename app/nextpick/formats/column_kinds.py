"""Decides what each column of a table is, from a sample of its rows, and fits the encoding."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nextpick.formats.arrow_values import is_number
from nextpick.formats.batch import Table, ambiguous_file
from nextpick.formats.cells import DAY_AND_MONTH, TRUTHS, as_category, as_moment
from nextpick.formats.encoding import DAY, Cells, Encoding, Feature, listed, quantities
from nextpick.formats.layout import column_types, folded, is_id_name, name_words
from nextpick.formats.limits import DEFAULT_LIMITS, check_limit
from nextpick.formats.options import option
from nextpick.formats.row_vectors import each_once
from nextpick.formats.values import shown

MOST_CATEGORIES = 100
# With fewer rows, values that all differ say little about a column.
ENOUGH_ROWS = 10
WORDS_OF_A_TEXT = 4
LIKE_AN_ID = "looks like an id"
FREE_TEXT = "holds free text"
_AMBIGUOUS_DATE = (
    f"could have the day or the month first: give date_dmy or date_mdy in {option('column_types')}"
)
_LONELY = "has another value in most rows, like an id"
REASON_CODES = {
    LIKE_AN_ID: "like_an_id",
    _LONELY: "like_an_id",
    FREE_TEXT: "free_text",
    _AMBIGUOUS_DATE: "ambiguous_date",
    "is empty": "empty",
    "has one value": "one_value",
    "not asked for": "chosen",
}
_ROWS_TO_FIND_A_TEXT = 1000
_WORDS_OF_A_LONG_TEXT = 8
_TEXT_NAMES = {"text", "message", "body", "content", "comment", "review", "tweet", "sentence", "utterance"}
_TEXT_NAMES |= {"question", "query", "feedback", "narrative", "post", "comments"}
_HEADLINE_NAMES = ("subject", "title", "headline", "summary")
# Thai, Lao, Japanese and Chinese have no spaces, and about two characters to a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]+")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,8})(\.\d+)?")
_CYCLES = (365.2425 * DAY, 7.0 * DAY)


def fit_encoding(table: Table) -> Encoding:
    """It has no features if no column is of any use."""
    asked = {folded(name): kind for name, kind in column_types(table.types).items()}
    chosen = None if table.chosen is None else set(map(folded, table.chosen))
    columns = dict(zip(table.sample.schema.names, table.sample.columns, strict=True))
    features, left_out = [], {}
    for name, cells in columns.items():
        kind = asked.get(folded(name))
        if kind == "ignore" or (kind is None and chosen is not None and folded(name) not in chosen):
            left_out[name] = "not asked for"
            continue
        if kind is None:
            kind, objection = guess_kind(name, cells, table.count)
            if objection and chosen is None:
                left_out[name] = objection
                continue
        features.append(fit_feature(name, kind, cells))
    if not features:
        # Numbers that count up are still better than nothing to go by.
        numbers = [n for n, why in left_out.items() if why == LIKE_AN_ID and is_number(columns[n].type)]
        features = [fit_feature(name, "number", columns[name]) for name in numbers]
        left_out = {name: why for name, why in left_out.items() if name not in numbers}
    encoding = Encoding(features, left_out)
    check_limit(encoding.dimension, DEFAULT_LIMITS.dimensions, "dimensions once the columns are encoded")
    return encoding


def fit_to_rows(uses: Mapping[str, str], rows: Sequence[Mapping[str, Any]]) -> list[Feature]:
    """`uses` are those of a pool's feature columns, and `rows` a sample of its items' `data`."""
    cells = [{folded(name): cell for name, cell in row.items()} for row in rows]
    return [
        fit_feature(name, kind_of(use), [row.get(folded(name)) for row in cells])
        for name, use in uses.items()
    ]


def use_of(kind: str) -> str:
    return {"text": "words", "ignore": "unused"}.get(kind, kind)


def kind_of(use: str) -> str:
    """A pool's use of a column, under the name that the option `column_types` has for it."""
    return {"words": "text", "unused": "ignore"}.get(use, use)


def likely_text(table: Table) -> list[str]:
    """The columns to join, if the file is one of texts and not a table that happens to have a remark."""
    asked = {folded(name): kind for name, kind in column_types(table.types).items()}
    sample = table.sample.take(np.arange(0, len(table.sample), 1 + len(table.sample) // _ROWS_TO_FIND_A_TEXT))
    words, kinds = {}, []
    for name, cells in zip(sample.schema.names, sample.columns, strict=True):
        if folded(name) in asked:
            kinds += [asked[folded(name)]] * (asked[folded(name)] != "ignore")
            continue
        kind, objection = guess_kind(name, cells, table.count)
        texts = [] if kind not in ("category", "text") else [c for c in listed(cells) if isinstance(c, str)]
        length = sum(len(_WORD.findall(text[:500])) for text in texts) / max(1, len(texts))
        varied = bool(texts) and _is_varied(cells)
        if (
            objection != LIKE_AN_ID
            and (varied or length >= WORDS_OF_A_TEXT)
            and _may_be_text(name, length, objection)
        ):
            words[name] = length
        elif objection is None:
            kinds.append(kind)
        elif objection == _LONELY and varied:
            words[name] = 0
    if not words:
        return []
    best = max(words, key=lambda name: (_is_text_name(name), words[name]))
    # What has a subject is a message, whatever its column is called.
    named = _is_text_name(best) or bool({"subject", "summary"} & {*map(folded, sample.schema.names)})
    long = words[best] >= _WORDS_OF_A_LONG_TEXT
    few_numbers, few_features = kinds.count("number") <= 2, len(kinds) <= 2
    if kinds and not (
        words[best] and ((named and long) or (few_numbers and (named or long or few_features)))
    ):
        return []
    free = [name for name in sample.schema.names if folded(name) not in asked]
    headlines = [name for name in free if folded(name) in _HEADLINE_NAMES and _is_varied(sample.column(name))]
    return list(dict.fromkeys([*headlines[:1], best]))


def _is_varied(cells: pa.ChunkedArray) -> bool:
    texts = [cell for cell in listed(cells) if isinstance(cell, str)]
    return 2 * len({*texts}) > len(texts) and any(map(str.isalpha, "".join(texts[:100])))


def _is_text_name(name: str) -> bool:
    return not _TEXT_NAMES.isdisjoint(name_words(name)[-1:])


def _may_be_text(name: str, length: float, objection: str | None) -> bool:
    return _is_text_name(name) or length >= (WORDS_OF_A_TEXT if objection else _WORDS_OF_A_LONG_TEXT)


def guess_kind(name: str, cells: pa.ChunkedArray, count: int) -> tuple[str, str | None]:
    """The column's kind, and why it is better left out."""
    if is_number(cells.type):
        return _guess_numbers(name, quantities(Feature(name, "number"), cells, None), count)
    values = _counts(cells)
    gaps = values.pop("", 0)
    filled = values.total()
    if not filled:
        return "category", "is empty"
    if name == "text":
        return "text", None
    # Grades such as F and N alone are no truth values.
    if {*map(TRUTHS.get, values)} == {True, False}:
        return "boolean", None
    # Numbers in quotation marks. A few whole ones may well be codes.
    if all(map(_PLAIN_NUMBER.fullmatch, values)) and (len(values) > ENOUGH_ROWS or "." in "".join(values)):
        return _guess_numbers(name, quantities(Feature(name, "number"), cells, None), count)
    if order := _date_order(list(values)):
        return order, _AMBIGUOUS_DATE if order == "date" else None
    # At least half of the cells stand alone.
    lonely = 2 * sum(number == 1 for number in values.values()) > filled
    if lonely and sum(len(value.split()) for value in values) >= WORDS_OF_A_TEXT * len(values):
        return "text", FREE_TEXT
    if is_id_name(name) and (lonely or len(values) > MOST_CATEGORIES):
        return "category", LIKE_AN_ID
    if lonely and filled >= ENOUGH_ROWS:
        return "category", _LONELY
    return "category", "has one value" if len(values) == 1 and not gaps else None


def _counts(cells: Cells) -> Counter[str]:
    if not isinstance(cells, pa.ChunkedArray) or cells.type == pa.null():
        return Counter(each_once(as_category, listed(cells)))
    counts = Counter[str]()
    for cell, count in zip(*(part.to_pylist() for part in cells.value_counts().flatten()), strict=True):
        counts[as_category(cell)] += count
    return counts


def _guess_numbers(name: str, values: Any, count: int) -> tuple[str, str | None]:
    filled = values[~np.isnan(values)]
    if not len(filled) or (filled % 1).any():
        return "number", None
    distinct = len(np.unique(filled))
    unique = distinct == len(values) > 1
    if is_id_name(name, surely=True) and not unique and distinct <= MOST_CATEGORIES:
        # A shop's id says which rows belong together, and its size says nothing.
        return ("category", None) if 2 * distinct <= len(filled) else ("number", LIKE_AN_ID)
    counts_up = unique and count >= ENOUGH_ROWS and np.ptp(filled) < 1.2 * count
    ascending = unique and count >= 5 * ENOUGH_ROWS and filled[0] >= 1000 and (np.diff(filled) > 0).all()
    named = is_id_name(name, surely=distinct < 0.95 * len(values))
    return "number", LIKE_AN_ID if named or counts_up or ascending else None


def _date_order(values: Sequence[str]) -> str | None:
    """`date_dmy` or `date_mdy` if that reads every cell, and `date` if they read them differently."""
    readings = {}
    for kind in ("date_mdy", "date_dmy"):
        try:
            readings[kind] = [as_moment(value.upper(), kind == "date_dmy") for value in values]
        except (ValueError, OverflowError):
            continue
    if len(readings) == 2 and readings["date_mdy"] != readings["date_dmy"]:
        dotted = all(found[2] == "." for found in map(DAY_AND_MONTH.fullmatch, values) if found)
        return "date_dmy" if dotted else "date"
    return next(iter(readings), None)


def fit_feature(name: str, kind: Any, cells: Cells) -> Feature:
    if kind == "text":
        return Feature(name, kind)
    if kind == "category":
        counts = _counts(cells)
        # A value that only one item has says nothing about the others, and may identify that item.
        fewest = 2 if len(cells) >= 2 * ENOUGH_ROWS else 1
        common = sorted(counts, key=lambda value: (-counts[value], value))[:MOST_CATEGORIES]
        return Feature(name, kind, categories=sorted(v for v in common if counts[v] >= fewest) or [""])
    if kind == "date":
        kind = _date_order(list(_counts(cells).keys() - {""})) or "date_mdy"
    if kind == "date":
        raise ambiguous_file(
            f"The dates in {shown(name)} could have the day or the month first. "
            f"Give date_dmy or date_mdy in {option('column_types')}.",
            field=name,
        )
    feature = Feature(name, kind.partition("_")[0], day_first=kind == "date_dmy")
    values = quantities(feature, cells, None)
    mean, scale = _mean_and_scale(values)
    gaps = np.isnan(values)
    periods = []
    if feature.kind == "date":
        periods = [*_CYCLES, *([float(DAY)] if (values[~gaps] % DAY).any() else [])]
    return replace(feature, mean=mean, scale=scale, gaps=bool(gaps.any() and not gaps.all()), periods=periods)


def _mean_and_scale(values: NDArray[np.float64]) -> tuple[float, float]:
    """Gaps, which are NaN, do not count. A constant or empty column has the scale 1."""
    filled = values[~np.isnan(values)]
    if not len(filled):
        return 0.0, 1.0
    return float(filled.mean()), float(np.ptp(filled) and filled.std()) or 1.0
