"""Plain text, a line an item. Other formats go by `.txt` too, and are told by their first lines."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.conll import is_conll
from nextpick.formats.layout import folded, known_names
from nextpick.formats.limits import Limits
from nextpick.formats.objects import read_records
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.references import START
from nextpick.formats.text import read_lines


def read_text(path: Path, options: ReadOptions, limits: Limits) -> Iterator[Batch]:
    lines = filter(None, map(str.strip, read_lines(path, options, limits)))
    return read_records(({"text": line} for line in lines), options, limits)


def format_of_text(path: Path, options: ReadOptions, limits: Limits) -> str:
    lines = list(islice(filter(str.strip, read_lines(path, options, limits)), 60))
    if not lines:
        raise FormatError("The file is empty.", code="invalid_file")
    if any(map(START.match, lines[:10])):
        return "ris"
    if is_conll(lines):
        return "conll"
    if all(line.startswith("{") and line.rstrip().endswith("}") for line in lines):
        return "jsonl"
    cells = [lines[0].replace('"', "").split(mark) for mark in "\t,;"]
    headed = any(len(row) > 1 and known_names(options) & {*map(folded, row)} for row in cells)
    if headed or options.delimiter or options.header_row is not None:
        return "tsv"
    if all("\t" in line.strip() for line in lines):
        raise FormatError(
            f"Every line has a tab. If the file is a table, set {option('header_row')}, to 0 if it has no "
            f"header. If each line is one text, set {option('format')} to text.",
            code="ambiguous_file",
        )
    return "text"
