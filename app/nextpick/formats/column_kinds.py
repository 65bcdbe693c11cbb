"""Decides what each column of a table is, from a sample of its rows, and fits the encoding."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from nextpick.formats.arrow_values import is_number
from nextpick.formats.batch import FormatError, Table, mean_and_scale
from nextpick.formats.cells import DAY_AND_MONTH, TRUTHS, as_category, as_moment
from nextpick.formats.encoding import DAY, Cells, Encoding, Feature, listed, quantities
from nextpick.formats.layout import column_types, folded, is_id_name
from nextpick.formats.limits import DEFAULT_LIMITS, check_limit
from nextpick.formats.options import option
from nextpick.formats.values import shown

MOST_CATEGORIES = 100
# With fewer rows, values that all differ say little about a column.
ENOUGH_ROWS = 10
WORDS_OF_A_TEXT = 4
LIKE_AN_ID = "looks like an id"
FREE_TEXT = "holds free text"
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
            kind, doubt = _guess(name, cells, table.count)
            if doubt and chosen is None:
                left_out[name] = doubt
                continue
        features.append(_fitted(name, kind, cells))
    if not features:
        # Numbers that count up are still better than nothing to go by.
        numbers = [n for n, why in left_out.items() if why == LIKE_AN_ID and is_number(columns[n].type)]
        features = [_fitted(name, "number", columns[name]) for name in numbers]
        left_out = {name: why for name, why in left_out.items() if name not in numbers}
    encoding = Encoding(features, left_out)
    check_limit(encoding.dimension, DEFAULT_LIMITS.dimensions, "dimensions once the columns are encoded")
    return encoding


def follows(encoding: Encoding, table: Table) -> bool:
    """Whether the encoding is what the caller has asked for, if anything."""
    kinds: Mapping[str, str] = {folded(feature.name): feature.kind for feature in encoding.features}
    asked = {folded(name): kind for name, kind in column_types(table.types).items()}
    if any(kinds.get(name, "ignore") != kind.partition("_")[0] for name, kind in asked.items()):
        return False
    orders = {folded(f.name): "date_mdy" if f.day_first else "date_dmy" for f in encoding.features}
    if any(orders.get(name) == kind for name, kind in asked.items()):
        return False
    return table.chosen is None or not (set(map(folded, table.chosen)) ^ kinds.keys()) - {*asked, "text"}


def _guess(name: str, cells: pa.ChunkedArray, count: int) -> tuple[str, str | None]:
    """The column's kind, and why it is better left out."""
    if is_number(cells.type):
        return _guess_numbers(name, quantities(Feature(name, "number"), cells, None), count)
    values = Counter(map(as_category, listed(cells)))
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
        doubt = (
            f"could have the day or the month first: give date_dmy or date_mdy in {option('column_types')}"
        )
        return order, doubt if order == "date" else None
    # At least half of the cells stand alone.
    lonely = 2 * sum(number == 1 for number in values.values()) > filled
    if lonely and sum(len(value.split()) for value in values) >= WORDS_OF_A_TEXT * len(values):
        return "text", FREE_TEXT
    if is_id_name(name) and (lonely or len(values) > MOST_CATEGORIES):
        return "category", LIKE_AN_ID
    if lonely and filled >= ENOUGH_ROWS:
        return "category", "has another value in most rows, like an id"
    return "category", "has one value" if len(values) == 1 and not gaps else None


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


def _fitted(name: str, kind: Any, cells: Cells) -> Feature:
    if kind == "text":
        return Feature(name, kind)
    if kind == "category":
        counts = Counter(map(as_category, listed(cells)))
        # A value that only one item has says nothing about the others, and may identify that item.
        fewest = 2 if len(cells) >= 2 * ENOUGH_ROWS else 1
        common = sorted(counts, key=lambda value: (-counts[value], value))[:MOST_CATEGORIES]
        return Feature(name, kind, categories=sorted(v for v in common if counts[v] >= fewest) or [""])
    if kind == "date":
        kind = _date_order(list({*map(as_category, listed(cells))} - {""})) or "date_mdy"
    if kind == "date":
        raise FormatError(
            f"The dates in {shown(name)} could have the day or the month first. "
            f"Give date_dmy or date_mdy in {option('column_types')}.",
            code="ambiguous_file",
            field=name,
        )
    feature = Feature(name, kind.partition("_")[0], day_first=kind == "date_dmy")
    values = quantities(feature, cells, None)
    mean, scale = mean_and_scale(values)
    gaps = np.isnan(values)
    periods = []
    if feature.kind == "date":
        periods = [*_CYCLES, *([float(DAY)] if (values[~gaps] % DAY).any() else [])]
    return replace(feature, mean=mean, scale=scale, gaps=bool(gaps.any() and not gaps.all()), periods=periods)
