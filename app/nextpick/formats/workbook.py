"""An XLSX sheet. It is written out as CSV once, because openpyxl is slow and a table takes several passes."""

import csv
import datetime
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from nextpick.formats.batch import Batch, ambiguous_file, invalid_file
from nextpick.formats.delimited import read_csv
from nextpick.formats.header import SAMPLE_ROWS, find_header
from nextpick.formats.limits import Limits, check_limit
from nextpick.formats.npz import check_archive
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.source import Source
from nextpick.formats.values import shown

SHEET_ROWS = 2**20
SHEET_PART = re.compile(r"xl/(worksheets|media)/[^/]+")
UNREAD_PART = re.compile(r"^xl/(media|pivotCache|drawings|embeddings)/|^xl/(calcChain|comments)|\.bin$")
ZERO_PADDED = re.compile("00+")


def read_xlsx(source: Source) -> Iterator[Batch]:
    path, options, limits = source.path, source.options, source.limits
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, limits)
        whole = sum(part.file_size for part in archive.infolist() if not SHEET_PART.fullmatch(part.filename))
        check_limit(whole, limits.block_bytes, "bytes of strings and styles in the workbook")
        for name in filterfalse(UNREAD_PART.search, archive.namelist()):
            _check_elements(archive, name, limits)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "sheet.csv")
        # Given a path, openpyxl would insist on its suffix.
        with path.open("rb") as file, closing(openpyxl.load_workbook(file, True, data_only=True)) as workbook:
            _write_csv(_choose_sheet(workbook.worksheets, options, limits), copy, options, limits)
        yield from read_csv(source.at(copy).with_options(delimiter=",", quote='"', encoding=None))


def _check_elements(archive: zipfile.ZipFile, name: str, limits: Limits) -> None:
    """openpyxl lets go of each row and each shared string, and makes lasting objects of all other XML."""
    elements = size = 0
    with archive.open(name) as part:
        while block := part.read(2**16):
            if b"row>" in block or b"si>" in block:
                elements = size = 0
            elements, size = elements + block.count(b"<"), size + len(block)
            check_limit(elements, max(2**16, limits.block_bytes // 256), f"XML tags at once in {shown(name)}")
            check_limit(size, limits.block_bytes, f"bytes at once in {shown(name)}")


def _choose_sheet(sheets: list[Any], options: ReadOptions, limits: Limits) -> Any:
    if options.sheet is not None:
        matches = [sheet for sheet in sheets if sheet.title.casefold() == options.sheet.casefold()]
        problem = f"There is no sheet {shown(options.sheet)}."
    else:
        samples = {
            sheet: _sample(sheet, options, limits) for sheet in sheets if sheet.sheet_state == "visible"
        }
        matches = [sheet for sheet, sample in samples.items() if sample]
        if not matches:
            raise invalid_file("The workbook is empty.")
        # A sheet of notes has none of the columns that we know.
        guess = replace(options, header_row=None)
        matches = [sheet for sheet in matches if find_header(samples[sheet], guess).known] or matches
        problem = "Several sheets could hold the items."
    if len(matches) != 1:
        titles = ", ".join(shown(sheet.title) for sheet in (matches or sheets)[:12])
        raise ambiguous_file(f"{problem} Set {option('sheet')} to one of {titles}.")
    return matches[0]


def _sample(sheet: Any, options: ReadOptions, limits: Limits) -> dict[int, list[str]]:
    filled = ((number, cells) for number, cells in enumerate(_rows(sheet, options, limits), 1) if cells)
    return dict(islice(filled, SAMPLE_ROWS))


def _write_csv(sheet: Any, path: Path, options: ReadOptions, limits: Limits) -> None:
    # A sheet leaves out the empty cells that end a row, and a CSV file may not.
    width = size = 0
    if options.header_row == 0:
        width = max(map(len, _rows(sheet, options, limits)), default=0)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for cells in _rows(sheet, options, limits):
            width = max(width, len(cells))
            size += writer.writerow(cells and cells + [""] * (width - len(cells)))
            limits.check_decompressed(size)


def _rows(sheet: Any, options: ReadOptions, limits: Limits) -> Iterator[list[str]]:
    # Some programs record a wrong extent, and openpyxl would cut the sheet to it.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        check_limit(number, SHEET_ROWS, "rows in a sheet")
        size = sum(len(cell.value) for cell in row if isinstance(cell.value, str))
        check_limit(size, limits.item_bytes, f"characters in row {number}")
        cells = [_text(cell, options.decimal or ".") for cell in row]
        while cells and not cells[-1].strip():
            cells.pop()
        yield cells


def _text(cell: Any, decimal: str) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if type(value) is int and ZERO_PADDED.fullmatch(cell.number_format):
        return f"{value:0{len(cell.number_format)}}"
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else unescape(str(value))
