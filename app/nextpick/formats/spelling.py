"""Numbers as people write them in a table: which columns hold them, and with which decimal mark."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from nextpick.formats.batch import FormatError, invalid_file
from nextpick.formats.cells import NO_NUMBER
from nextpick.formats.layout import Layout, ambiguous_fields, column_types, folded
from nextpick.formats.numeric import AXES
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.values import shown

PADS = " '’\u00a0\u202f"
GROUP_MARK = {".": ",", ",": "."}
PLAIN = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"
SPELLINGS = {
    mark: rf"^[-+−]?((\d+|[1-9]\d{{0,2}}([{group}{PADS}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, group in GROUP_MARK.items()
}
NEARLY_A_NUMBER = rf"^[-+−(<>~]?\p{{Sc}}?[-{PADS}]?[\d.,]*\d[\d.,{PADS}]*([eE][-+]?\d+)?[%\p{{Sc}})-]?$"
# Postcodes, telephone and card numbers would not survive as numbers.
CODE = rf"^(0\d+|\+\d{{7,}}|[-−]?(\d[{PADS}]?){{16,}})$"
# Among whole numbers these make a column one of codes, where `about 3` or `#N/A` is a damaged number.
OTHER_CODE = re.compile(r"[A-Z]\D*+\d.*|[A-Z]+|\d++([A-Z].*|\+|[-/]\d.*|\.\d++\.\d.*)", re.DOTALL)

Cell = tuple[int, str]


@dataclass
class Tally:
    """What one column's cells have looked like so far."""

    filled: int = 0
    numeric: int = 0
    fractions: bool = False
    codes: bool = False
    decimals: bool = False
    """A cell is plainly a fraction."""
    misfit: dict[str, Cell] = field(default_factory=dict)
    """For each decimal mark, the first cell that it cannot read."""
    marked: dict[str, Cell] = field(default_factory=dict)
    """The first cell with a point, and the first with a comma."""

    def add(self, cells: pa.Array, rows: Sequence[int]) -> None:
        values = _filled(cells)
        filled = len(values) - values.null_count
        self.filled += filled
        plain = _all(values, PLAIN)
        self.numeric += filled if plain else pc.match_substring_regex(values, NEARLY_A_NUMBER).true_count
        for mark, spelling in SPELLINGS.items():
            if mark not in self.misfit and not (plain and mark == "."):
                at = pc.index(pc.match_substring_regex(values, spelling), False).as_py()
                self.misfit |= {mark: (rows[at], cells[at].as_py())} if at >= 0 else {}
            if mark not in self.marked and not (plain and mark == ","):
                at = pc.index(pc.match_substring(values, mark), True).as_py()
                self.marked |= {mark: (rows[at], cells[at].as_py())} if at >= 0 else {}
        self.fractions = self.fractions or ("." in self.marked and "," in self.misfit) or _any(values, "[eE]")
        self.decimals = self.decimals or _any(values, r"^-?\d*[.,]\d+$")
        self.codes = not self.fractions and (self.codes or _any(values, CODE))

    @property
    def decimal_marks(self) -> list[str]:
        """Those with which every cell is a number."""
        return [mark for mark in SPELLINGS if mark not in self.misfit]


@dataclass(frozen=True)
class Spelling:
    decimal: str
    kind: pa.DataType

    def read(self, cells: pa.Array) -> pa.Array:
        values = _filled(cells)
        if self.decimal == "." and pa.types.is_floating(self.kind):
            with suppress(pa.ArrowInvalid):
                return values.cast(self.kind)
        values = pc.replace_substring_regex(values, f"[+{GROUP_MARK[self.decimal]}{PADS}]", "")
        values = pc.replace_substring(pc.replace_substring(values, ",", "."), "−", "-")
        return values.cast(self.kind)


def columns_to_tally(layout: Layout) -> list[int]:
    return [*layout.others, *_number_fields(layout)]


def spellings(
    tallies: dict[int, Tally], layout: Layout, delimiter: str, options: ReadOptions
) -> dict[int, Spelling]:
    """For each column of numbers. Doubt is an error if they steer selection, else they stay text."""
    if options.decimal not in (None, *SPELLINGS):
        raise invalid_file(f"Set {option('decimal')} to '.' or ','.")
    evidence = {one.decimal_marks[0] for one in tallies.values() if len(one.decimal_marks) == 1}
    asked = {folded(name): kind for name, kind in column_types(options.column_types).items()}
    types = {index: asked[name] for index, name in enumerate(map(folded, layout.names)) if name in asked}
    candidates = {
        index
        for index in layout.candidates
        if index not in types and 2 * tallies[index].numeric >= tallies[index].filled
        if not _holds_codes(tallies[index]) and folded(layout.names[index]) not in layout.no_numbers
    }
    required = {*_number_fields(layout)} - {layout.fields[name] for name in ambiguous_fields(layout.fields)}
    required |= candidates if layout.chosen else set()
    required |= {index for index, kind in types.items() if kind == "number"}
    found, number_fields = {}, _number_fields(layout)
    for index, tally in tallies.items():
        if index not in required and (tally.codes or not tally.filled):
            continue
        marks = _likely_marks(tally, evidence, delimiter, options)
        counts = index in required or index in candidates
        # Between commas, "1,2" is more often a list than a number.
        if len(marks) == 1 and (counts or marks[0] != delimiter or options.decimal or index in number_fields):
            whole = not (counts or tally.fractions or marks[0] in tally.marked)
            found[index] = Spelling(marks[0], pa.int64() if whole else pa.float64())
        elif counts:
            raise _unreadable(layout.names[index], tally, marks, options, required=index in required)
    return found


def _holds_codes(tally: Tally) -> bool:
    if tally.decimal_marks or tally.decimals:
        return False
    return bool(OTHER_CODE.fullmatch(max(tally.misfit.values())[1].strip()))


def _number_fields(layout: Layout) -> list[int]:
    return [index for name, index in layout.fields.items() if AXES.get(name) == 0]


def _likely_marks(tally: Tally, evidence: set[str], delimiter: str, options: ReadOptions) -> list[str]:
    if options.decimal:
        return [mark for mark in tally.decimal_marks if mark == options.decimal]
    if len(tally.decimal_marks) < 2:
        return tally.decimal_marks
    points_only = "," not in tally.marked
    if not tally.marked or (points_only and delimiter == ","):
        return ["."]
    if len(evidence) == 1:
        return list(evidence)
    return ["."] if points_only and delimiter != ";" and not evidence else tally.decimal_marks


def _unreadable(
    name: str, tally: Tally, marks: list[str], options: ReadOptions, *, required: bool
) -> FormatError:
    if marks:
        row, cell = min(tally.marked.values())
        problem = f"could have a decimal mark or a thousands separator. Set {option('decimal')} to '.' or ','"
    else:
        row, cell = tally.misfit[options.decimal] if options.decimal else max(tally.misfit.values())
        problem = "is not a number in the form of the others. Correct or empty the cell"
        if not required:
            problem += (
                f", make the column a category with {option('column_types')}, "
                f"or list the columns to use in {option('feature_columns')}"
            )
        elif folded(name) in AXES:
            problem += ". If the column means something else, rename it"
    return FormatError(
        f"Row {row}, column {shown(name)}: {shown(cell)} {problem}.",
        code="invalid_item" if required and not marks else "ambiguous_file",
        field=name,
    )


def _filled(cells: pa.Array) -> pa.Array:
    values = pc.utf8_trim_whitespace(cells)
    missing = pc.is_in(pc.ascii_lower(values), pa.array(NO_NUMBER, pa.large_string()))
    return pc.if_else(missing, pa.scalar(None, pa.large_string()), values)


def _any(values: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(values, pattern).true_count)


def _all(values: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(values, pattern).false_count
