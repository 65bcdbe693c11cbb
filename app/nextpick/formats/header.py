"""Finding a table's header among its first rows, and the delimiter that makes the most sense of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median_high

from nextpick.formats.batch import ambiguous_file, invalid_file
from nextpick.formats.cells import NO_NUMBER
from nextpick.formats.layout import folded, known_names
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.values import shown

SAMPLE_ROWS = 60
TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
NUMBER = re.compile(r"\s*+[-+]?[.,]*+\d[\d.,]*+(e[-+]?\d++)?\s*", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")
_YEAR = re.compile(r"(19|20)\d\d")
_IMPORT_ID = re.compile(r"""\s*\{["']ImportId["']:""")
_SENTENCE = 3
_LONGEST_PREAMBLE = 20

Sample = Mapping[int, list[str]]
"""The first rows that are not empty, by number."""


@dataclass(frozen=True)
class Header:
    row: int
    last_row: int
    """The items come after it."""
    names: list[str]
    known: int
    """How many of the names are fields, or were given in options."""
    fit: tuple[bool, int, bool, bool, bool, int]
    """Larger for a more convincing reading of the same file."""
    ambiguity: str | None = None
    """Why this may not be the header."""


def find_header(sample: Sample, options: ReadOptions) -> Header:
    wanted = known_names(options)
    known = {row: len(wanted.intersection(map(folded, cells))) for row, cells in sample.items()}
    ambiguity, subheadings = None, []
    if options.header_row == 0:
        row, names = 0, [str(number + 1) for number in range(max(map(len, sample.values())))]
    else:
        row, ambiguity = _guess(sample, known) if options.header_row is None else (options.header_row, None)
        if row not in sample:
            raise invalid_file(f"Row {row}, which {option('header_row')} names, is empty or missing.")
        names, subheadings = sample[row], _subheadings(sample, row)
    last_row = max([row, *subheadings])
    lengths = [len(cells) for number, cells in sample.items() if number > last_row]
    regular = 2 * lengths.count(len(names)) >= len(lengths)
    worded = row == 0 or not any(map(NUMBER.fullmatch, names))
    plain = row == min(sample) and len(names) > 1 and {*lengths} == {len(names)}
    fit = (plain, known.get(row, 0), regular and len(names) > 1, worded, regular, -row)
    return Header(row, last_row, names, known.get(row, 0), fit, ambiguity)


def best_delimiter(headers: Mapping[str, Header]) -> str:
    """If several delimiters give the same header, the first of them is taken."""
    best = max(headers, key=lambda delimiter: headers[delimiter].fit)
    for delimiter, header in headers.items():
        if header.fit == headers[best].fit and header.names != headers[best].names:
            raise ambiguous_file(
                f"Both {best!r} and {delimiter!r} could be between the columns. Set {option('delimiter')}."
            )
    return best


def is_total(cells: list[str]) -> bool:
    """A row such as "Total, , 12.5, 340"."""
    filled = filter(str.strip, cells)
    if " ".join(next(filled).split()).casefold().rstrip(":") not in TOTALS:
        return False
    return bool(rest := list(filled)) and all(map(NUMBER.fullmatch, rest))


def _subheadings(sample: Sample, header: int) -> list[int]:
    """Below its header, Qualtrics writes a row of questions and then one of import ids."""
    below = [row for row in sample if row > header][:2]
    for count, row in enumerate(below, 1):
        # An answer may quote one import id, and a column that was added later has none.
        if sum(bool(_IMPORT_ID.match(cell)) for cell in sample[row]) > 1:
            return below[:count]
    return []


def _first_wide(sample: Sample, known: Mapping[int, int]) -> int:
    """A title fills one cell; a header nearly all, since only an index column goes without a name."""
    widths = {row: len(_filled(cells)) for row, cells in sample.items()}
    usual = median_high(widths.values())
    return next(
        row for row, width in widths.items() if width >= min(usual, 2) and (known[row] or width >= usual - 1)
    )


def _filled(cells: list[str]) -> list[int]:
    return [at for at, cell in enumerate(cells) if cell.strip()]


def _guess(sample: Sample, known: Mapping[int, int]) -> tuple[int, str | None]:
    """The header's row, and why it may not be that."""
    row = _first_wide(sample, known)
    if _subheadings(sample, row):
        return row, None
    settle = f"Give the header's row with {option('header_row')}, or 0 if there is none."
    # A cell of data can happen to be a field's name, such as "image", so a later row needs more than that.
    for later in [later for later in sample if later > row][:_LONGEST_PREAMBLE]:
        if known[later] <= known[row]:
            continue
        apart = later - 1 not in sample or any(map(_is_quantity, sample[row]))
        if _filled(sample[later])[-1] > _filled(sample[row])[-1] and not known[row]:
            return later, None
        if known[later] > 1 and apart:
            return later, None
        if _heads_quantities(sample, later) or (known[later] > 1 and "id" in map(folded, sample[later])):
            return later, f"Row {row} or row {later} could be the header. {settle}"
    if known[row] or _heads_quantities(sample, row) or (cell := _cell_like_data(sample, row)) is None:
        return row, None
    return row, f"Row {row} holds {shown(cell)}, so it looks like data and not a header. {settle}"


def _is_quantity(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or _DATE.match(cell))


def _columns(sample: Sample, row: int) -> list[tuple[str, list[str]]]:
    """Each cell of the row, with those below it that are no gaps."""
    below = [cells for number, cells in sample.items() if number > row]
    columns = zip(sample[row], *below, strict=False)
    return [(cell, [c for c in column if folded(c) not in NO_NUMBER]) for cell, *column in columns]


def _heads_quantities(sample: Sample, row: int) -> bool:
    """Words above a column of numbers or dates, or a date above numbers, are surely a header."""
    return any(
        column
        and folded(cell) not in NO_NUMBER
        and not NUMBER.fullmatch(cell)
        and all(map(NUMBER.fullmatch if _DATE.match(cell) else _is_quantity, column))
        for cell, column in _columns(sample, row)
    )


def _cell_like_data(sample: Sample, row: int) -> str | None:
    columns = _columns(sample, row)
    numbers = [cell for cell in sample[row] if NUMBER.fullmatch(cell)]
    # pandas names the columns of a bare matrix 0, 1, 2, ...
    if len(numbers) >= 3 and numbers == list(map(str, range(len(numbers)))):
        return None
    for cell, column in columns:
        is_year = _YEAR.fullmatch(cell) and len(numbers) > 1 and not all(map(_YEAR.fullmatch, column))
        if _is_quantity(cell) and not is_year:
            return cell
    # A row of data would have one of the few values that fill a column.
    if any(cell not in column and 0 < 4 * len({*column}) <= len(column) for cell, column in columns):
        return None
    for cell, column in columns:
        # A survey's questions are long too, but their answers are not.
        wordy = column and min(len(cell.split()), median_high(len(c.split()) for c in column)) >= _SENTENCE
        if wordy or (cell in column and [*sample.values()].count(sample[row]) == 1):
            return cell
    return None
