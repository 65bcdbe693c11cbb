"""Finding a table's header among its first rows, and the delimiter that makes the most sense of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median_high

from nextpick.formats.batch import FormatError
from nextpick.formats.layout import folded, known_names
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.values import shown

SAMPLE_ROWS = 60
TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")
_SENTENCE = 3

Sample = Mapping[int, list[str]]
"""The first rows that are not empty, by number."""


@dataclass(frozen=True)
class Header:
    row: int
    names: list[str]
    known: int
    """How many of the names are fields, or were given in options."""
    fit: tuple[int, bool, bool, bool, int]
    """Larger for a more convincing reading of the same file."""
    doubt: str | None = None
    """Why this may not be the header."""


def find_header(sample: Sample, options: ReadOptions) -> Header:
    wanted = known_names(options)
    known = {row: len(wanted.intersection(map(folded, cells))) for row, cells in sample.items()}
    doubt = None
    if options.header_row == 0:
        row, names = 0, [str(number + 1) for number in range(max(map(len, sample.values())))]
    else:
        row, doubt = _guess(sample, known) if options.header_row is None else (options.header_row, None)
        if row not in sample:
            raise FormatError(
                f"Row {row}, which {option('header_row')} names, is empty or missing.", code="invalid_file"
            )
        names = sample[row]
    lengths = [len(cells) for number, cells in sample.items() if number > row]
    regular = 2 * lengths.count(len(names)) >= len(lengths)
    worded = row == 0 or not any(map(NUMBER.fullmatch, names))
    fit = (known.get(row, 0), regular and len(names) > 1, worded, regular, -row)
    return Header(row, names, known.get(row, 0), fit, doubt)


def best_delimiter(headers: Mapping[str, Header]) -> str:
    """Of those that split the file the same way, the first."""
    best = max(headers, key=lambda delimiter: headers[delimiter].fit)
    for delimiter, header in headers.items():
        if header.fit == headers[best].fit and header.names != headers[best].names:
            raise FormatError(
                f"Both {best!r} and {delimiter!r} could be between the columns. Set {option('delimiter')}.",
                code="ambiguous_file",
            )
    return best


def is_total(cells: list[str]) -> bool:
    """A row such as "Total, , 12.5, 340"."""
    first, *rest = filter(str.strip, cells)
    return folded(first).rstrip(":") in TOTALS and bool(rest) and all(map(NUMBER.fullmatch, rest))


def _guess(sample: Sample, known: Mapping[int, int]) -> tuple[int, str | None]:
    filled = {row: sum(map(bool, map(str.strip, cells))) for row, cells in sample.items()}
    usual = median_high(filled.values())
    # A title fills one cell; a header nearly all, since only an index column goes without a name.
    full = [row for row in sample if filled[row] >= max(usual - 1, min(usual, 2))]
    row = max(sample, key=lambda row: (known[row], row in full))
    settle = f"Give the header's row with {option('header_row')}, or 0 if there is none."
    # A cell of data can happen to be a field's name, such as "image".
    for above in full:
        rival = known[above] or (known[row] == 1 and above == row - 1)
        if rival and above < row and filled[above] >= max(2, filled[row]):
            return row, f"Row {above} or row {row} could be the header. {settle}"
    if known[row]:
        return row, None
    numbers = [cell for cell in sample[row] if NUMBER.fullmatch(cell)]
    # pandas names the columns of a bare matrix 0, 1, 2, ...
    if numbers and (len(numbers) < 3 or numbers != list(map(str, range(len(numbers))))):
        return row, f"Row {row} holds {shown(numbers[0])}, so it looks like data and not a header. {settle}"
    below = [cells for number, cells in sample.items() if number > row]
    columns = list(zip(sample[row], *below, strict=False))
    # Words above a column of numbers are surely a header.
    if numbers or any(column and all(map(NUMBER.fullmatch, column)) for _, *column in columns):
        return row, None
    for cell, *column in columns:
        # A survey's questions are long too, but their answers are not.
        wordy = column and min(len(cell.split()), median_high(len(c.split()) for c in column)) >= _SENTENCE
        if wordy or _DATE.match(cell) or (cell.strip() and cell in column and sample[row] not in below):
            return row, f"Row {row} holds {shown(cell)}, so it looks like data and not a header. {settle}"
    return row, None
