"""Plain text, a line an item. Other formats go by `.txt` too, and are told by their first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator

from nextpick.formats.batch import Batch, ambiguous_file, invalid_file
from nextpick.formats.conll import is_conll
from nextpick.formats.layout import folded, known_names, text_columns
from nextpick.formats.objects import read_records
from nextpick.formats.options import option
from nextpick.formats.references import dialect_of
from nextpick.formats.source import Source

_UNREAD = {
    "BibTeX": re.compile(r"\s*@[A-Za-z]+\s*\{[^\s,]*,"),
    "XML or HTML": re.compile(r"\s*<(\?xml|!DOCTYPE|html)", re.IGNORECASE),
    "fastText's format": re.compile(r"__label__\S"),
    "a list of citations": re.compile(r"PMID: \d+|EXPORT DATE:"),
}
_TAG = re.compile(r"%\w |[A-Z][A-Z0-9]{1,3} {0,3}- |[A-Z][\w ]{0,24}: ")


def read_text(source: Source) -> Iterator[Batch]:
    lines = filter(None, map(str.strip, source.lines()))
    return read_records(({"text": line} for line in lines), source)


def format_of_text(source: Source) -> str:
    lines, options = source.first_lines(60), source.options
    if not lines:
        raise invalid_file("The file is empty.")
    if dialect_of(lines):
        return "ris"
    if is_conll(lines):
        return "conll"
    if all(line.startswith('{"') for line in lines):
        return "jsonl" if len(lines) > 1 else "json"
    if re.match(r'\[\s*(\{\s*)?"|\{\s*"', "".join(lines[:3]).lstrip()) and _is_all_json(lines):
        return "json"
    cells = [lines[0].replace('"', "").split(mark) for mark in "\t,;"]
    names = ([*map(folded, row)] for row in cells if len(row) > 1)
    headed = any(known_names(options).intersection(row) or text_columns(row, options) for row in names)
    if headed or options.delimiter or options.header_row is not None:
        return "tsv"
    instead = f"If each line is one text, set {option('format')} to text."
    if all("\t" in line.strip() for line in lines) or any(_has_columns(lines, mark) for mark in ",;|\t"):
        raise ambiguous_file(
            f"The lines have columns. If the file is a table, set {option('header_row')}, to 0 if it has no "
            f"header. {instead}"
        )
    if kind := _unread_structure(lines):
        raise ambiguous_file(
            f"The file looks like {kind}, which is not read. Export it as CSV or RIS. {instead}"
        )
    return "text"


def _is_all_json(lines: list[str]) -> bool:
    """A text may open with a bracket and a quotation too."""
    return all(line.lstrip()[0] in '[]{}"-0123456789tfn' for line in lines)


def _has_columns(lines: list[str], mark: str) -> bool:
    """In prose, a space follows a comma."""
    rows = list(csv.reader((line.rstrip() for line in lines), delimiter=mark))[:50]
    if len(rows) < 3 or len(rows[0]) < 2 or len({*map(len, rows)}) > 1:
        return False
    return not any(cell.startswith(" ") for cell in rows[0][1:]) or (mark != "," and len(rows[0]) > 2)


def _unread_structure(lines: list[str]) -> str | None:
    for kind, pattern in _UNREAD.items():
        if any(map(pattern.match, lines)):
            return kind
    tags = Counter(found[0] for line in lines if (found := _TAG.match(line)))
    # Speakers in a transcript recur too, but not each as often as the others, give or take the last record.
    counts = [count for count in tags.values() if count > 1]
    even = max((sum(0 <= count - other <= 1 for other in counts) for count in counts), default=0)
    return "records of tagged fields" if even >= 3 and 2 * tags.total() >= len(lines) else None
