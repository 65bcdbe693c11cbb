"""CSV and TSV as people save them."""

import csv
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from nextpick.batching import batched_by_size
from nextpick.formats.arrow_values import as_list
from nextpick.formats.batch import Batch, FormatError, ambiguous_file, invalid_file
from nextpick.formats.formulas import unguarded
from nextpick.formats.header import SAMPLE_ROWS, Header, best_delimiter, find_header, is_total
from nextpick.formats.layout import Layout, find_layout, folded
from nextpick.formats.limits import BATCH_BYTES, BATCH_ITEMS, check_limit
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.source import Source
from nextpick.formats.spelling import Spelling, Tally, columns_to_tally, spellings
from nextpick.formats.table import Rows, read_table
from nextpick.formats.tools.exports import read_export, tool_of
from nextpick.formats.values import shown

DELIMITERS = ",;\t|"
# In a file with one column of text, commas and semicolons are part of the text.
NO_DELIMITER = "\x1f"
# What Python spends on a cell, beside its characters.
CELL_BYTES = 32
# In the files that we write, padding is part of an id or a class.
_OWN_EXPORT = {"id", "labelled_at", "picked_by"}
_TOOL_COLUMNS = {
    name.lower(): name
    for name in ("id", "text", "label", "annotator", "annotation_id", "lead_time", "Comments")
}
_OWN_PICKS = ["rank", "id", "score"]
_KEPT_BYTES = 64 * 2**20

_Run = tuple[list[int], list[pa.Array]]

# The csv module has one limit for the whole process. Limits.item_bytes takes its place.
csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True, kw_only=True)
class Delimited(Source):
    delimiter: str
    padded: bool = False
    """A space follows each delimiter."""


def read_csv(file: Source, tool: str | None = None, delimiters: str = DELIMITERS) -> Iterator[Batch]:
    """Of the `delimiters` that give the same header, the first is taken."""
    options, limits = file.options, file.limits
    if options.delimiter is not None:
        delimiters = (
            "\t" if options.delimiter in ("tab", "\\t") else _character("delimiter", options.delimiter)
        )
    readings = {each: Delimited(file.path, options, limits, delimiter=each) for each in delimiters}
    headers = {each: _header(reading) for each, reading in readings.items()}
    source = readings[best_delimiter(headers)]
    header = headers[source.delimiter]
    if len(header.names) > 1 and all(name.startswith(" ") for name in header.names[1:]):
        source = replace(source, padded=True)
        header = _header(source)
    if header.ambiguity:
        raise ambiguous_file(header.ambiguity)
    if not tool and {"comments", "lead_time", "lead time"} & {*map(folded, header.names)}:
        tool = tool_of(record for _, record in islice(_objects(source, header), SAMPLE_ROWS))
    if tool:
        return read_export(tool, _objects(source, header), "row", file)
    # Web of Science quotes nothing, and its titles often open with a quotation mark.
    if source.delimiter == "\t" and options.quote is None and {*header.names} >= {"PT", "TI", "AB"}:
        source = source.with_options(quote="none")
    layout = find_layout(header.names, options, limits)
    exact = (
        ("text", "id", "label") if {*header.names} >= _OWN_EXPORT or header.names == _OWN_PICKS else ("text",)
    )
    verbatim = {layout.fields.get(field) for field in exact}
    if len(layout.names) == 1 and layout.fields.keys() <= {"text"} and options.delimiter is None:
        source = replace(source, delimiter=NO_DELIMITER)
    tallies = {index: Tally() for index in columns_to_tally(layout)}
    runs = _repeatable(partial(_runs, source, header, layout))
    for numbers, columns in runs() if tallies else ():
        for index, tally in tallies.items():
            tally.add(columns[index], numbers)
    numeric = spellings(tallies, layout, source.delimiter, options)
    kinds = [numeric[i].kind if i in numeric else pa.large_string() for i in range(len(layout.names))]
    schema = pa.schema(zip(layout.names, kinds, strict=True))

    def rows() -> Iterator[Rows]:
        for numbers, columns in runs():
            arrays = [
                _array(cells, numeric.get(index), verbatim=index in verbatim)
                for index, cells in enumerate(columns)
            ]
            yield Rows(pa.record_batch(arrays, schema=schema), numbers)

    return read_table(schema, layout, rows, limits)


def _repeatable(runs: Callable[[], Iterator[_Run]]) -> Callable[[], Iterator[_Run]]:
    """A table takes three passes. Unless it is large, the later ones are served from memory."""
    whole: list[_Run] = []

    def again() -> Iterator[_Run]:
        if whole:
            yield from whole
            return
        kept, size = list[_Run](), 0
        for run in runs():
            size += sum(array.nbytes for array in run[1]) + CELL_BYTES * len(run[0])
            kept = [*kept, run] if size <= _KEPT_BYTES else []
            yield run
        whole.extend(kept)

    return again


def _objects(source: Delimited, header: Header) -> Iterator[tuple[int, dict[str, str | None]]]:
    names = [_TOOL_COLUMNS.get(folded(name).replace(" ", "_"), name.strip()) for name in header.names]
    layout = find_layout(header.names, ReadOptions(number_rows=True), source.limits)
    for numbers, columns in _runs(source, header, layout):
        for number, *cells in zip(numbers, *map(as_list, columns), strict=True):
            row = zip(names, cells, strict=True)
            yield number, {name: (cell if name == "text" else cell.strip()) or None for name, cell in row}


def _character(name: str, value: str) -> str:
    if len(value) != 1 or value in "\r\n":
        raise invalid_file(f"Set {option(name)} to one character, not {shown(value)}.")
    return value


def _array(cells: pa.Array, spelling: Spelling | None, *, verbatim: bool) -> pa.Array:
    if spelling:
        return spelling.read(cells)
    if pc.starts_with(cells, "'").true_count:
        cells = pa.array(map(unguarded, as_list(cells)), cells.type)
    trimmed = pc.utf8_trim_whitespace(cells)
    # Spans count characters from the start of a text, so its padding stays.
    return pc.if_else(pc.equal(trimmed, ""), pa.scalar(None, cells.type), cells if verbatim else trimmed)


def _header(source: Delimited) -> Header:
    sample, below, size = {}, 0, 0
    # Read with the wrong delimiter, quotes stand in the wrong places.
    with closing(_records(source, strict=False)) as records:
        for number, cells, row_bytes in records:
            sample[number] = cells
            below += number > (source.options.header_row or 0)
            size += row_bytes
            if below >= SAMPLE_ROWS or (below > 2 and size > BATCH_BYTES):
                break
    if not sample:
        raise invalid_file("The file is empty.")
    first, *rest = sample
    if (
        rest
        and all(len(sample[row]) == len(sample[first]) + 1 for row in rest)
        and _opens_with_quotes(source)
    ):
        sample[first].insert(0, "")
    return find_header(sample, source.options)


def _opens_with_quotes(source: Delimited) -> bool:
    """R's `write.table` puts a quoted name before each row, and none above them."""
    header, row = [*islice(source.lines(), 2), ""][:2]
    return header.startswith('"') and bool(re.match(rf'"\d+"{re.escape(source.delimiter)}', row))


def _records(source: Delimited, *, strict: bool = True) -> Generator[tuple[int, list[str], int], None, None]:
    """The rows that are not empty, each with its number and its size in memory."""
    quote, limits = source.options.quote, source.limits
    number = size = 0
    taken: list[str] = []

    def lines() -> Iterator[str]:
        nonlocal size
        for line in source.lines():
            size += len(line) + CELL_BYTES * line.count(source.delimiter)
            if size > limits.item_bytes:
                check_limit(size, limits.item_bytes, f"bytes in row {number + 1} (is a quote left open?)")
            taken.append(line)
            yield line

    reader = csv.reader(
        lines(),
        delimiter=source.delimiter,
        quotechar='"' if quote in (None, "none") else _character("quote", quote or ""),
        quoting=csv.QUOTE_NONE if quote == "none" else csv.QUOTE_MINIMAL,
        skipinitialspace=source.padded,
        strict=strict,
    )
    try:
        for number, cells in enumerate(reader, 1):
            if len(taken) > 1 and strict and quote is None and _are_rows(taken, len(cells), source.delimiter):
                raise ambiguous_file(
                    f"A quotation mark in row {number} joins {len(taken)} lines that look like rows. If "
                    f"such marks are ordinary text, set {option('quote')} to none, and else to '\"'."
                )
            if any(map(str.strip, cells)):
                yield number, cells, size
            size = 0
            taken.clear()
    except csv.Error as error:
        raise invalid_file(
            f"Row {number + 1} has a quotation mark that is not closed or not doubled ({error}). The file "
            f"may be truncated. If such marks are ordinary text in it, set {option('quote')} to none."
        ) from error


def _are_rows(lines: list[str], width: int, delimiter: str) -> bool:
    """Commas are common in a text, so there the lines must also start with ids of one pattern."""
    lines = [line for line in lines if line.strip()]
    if width < 2 or len(lines) < 2 or any(line.count(delimiter) != width - 1 for line in lines):
        return False
    starts = {re.sub(r"\d+", "0", line.partition(delimiter)[0]) for line in lines}
    return delimiter == "\t" or (len(starts) == 1 and "0" in starts.pop())


def _runs(source: Delimited, header: Header, layout: Layout) -> Iterator[_Run]:
    """Runs of rows: their numbers, and their cells by column."""
    for run in batched_by_size(_item_rows(source, header, layout), itemgetter(2), BATCH_BYTES, BATCH_ITEMS):
        numbers, rows, _ = zip(*run, strict=True)
        yield list(numbers), [pa.array(cells, pa.large_string()) for cells in zip(*rows, strict=True)]


def _item_rows(source: Delimited, header: Header, layout: Layout) -> Iterator[tuple[int, list[str], int]]:
    """Those of `_records` that are items, each as wide as the header."""
    width = len(header.names)
    # Only a label, or a column with no name, may be left off the end of a row.
    needed = [i for i, name in enumerate(header.names) if name.strip() and i != layout.fields.get("label")]
    fewest = max(needed, default=0) + 1
    totals, number = [], 0
    for number, cells, row_bytes in _records(source):
        if number <= header.last_row:
            continue
        # Files that were joined end to end repeat their header.
        cells[0] = cells[0].lstrip("\ufeff")
        if cells == header.names and header.known and width > 1 and header.row:
            continue
        # Such a row under the header is a rule, or says that the columns have no units.
        if number == header.row + 1 and header.row and width > 1 and not "".join(cells).strip(" -–—="):
            continue
        if is_total(cells):
            totals.append(number)
        if len(cells) != width:
            if len(cells) < fewest or any(map(str.strip, cells[width:])):
                raise _ragged(number, cells, header)
            cells = (cells + [""] * width)[:width]
        yield number, cells, row_bytes
    if totals == [number]:
        raise ambiguous_file(
            f"The last row, {number}, looks like totals. Remove it, or move it up if it is an item."
        )


def _ragged(number: int, cells: list[str], header: Header) -> FormatError:
    return ambiguous_file(
        f"The header in row {header.row} has {len(header.names)} cells, but row {number}, which starts "
        f"{shown(cells[0])}, has {len(cells)}. Remove the row if it is a note, quote cells that hold the "
        f"delimiter, or set {option('delimiter')} or {option('header_row')}."
    )
