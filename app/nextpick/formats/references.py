"""The tagged formats in which literature databases and reference managers export titles and abstracts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from rispy import RisParser, config

from nextpick.formats.batch import Batch, FormatError, invalid_file
from nextpick.formats.layout import joined_text, text_columns
from nextpick.formats.limits import check_limit
from nextpick.formats.objects import Record, read_records
from nextpick.formats.options import option
from nextpick.formats.source import Source
from nextpick.formats.values import shown, storable_entries

_SCREENED = {"ASReview_relevant": "1", "ASReview_irrelevant": "0"}
_TEXT = (("title", "primary_title", "document_title", "book_title"), ("abstract", "notes_abstract"))
_LISTS = {*(config.TAG_KEY_MAPPING[tag] for tag in config.LIST_TYPE_TAGS), "cited_references"}
_USUAL = {"TI": "title", "AB": "abstract", "AU": "authors", "KW": "keywords", "YR": "year"}


@dataclass(frozen=True)
class Dialect:
    start: str
    """The pattern of a reference's first line."""
    tag: str
    """The pattern of a line's tag. A line without one continues the line before."""
    names: Mapping[str, str]
    closed: bool = False
    """Each reference ends with ER."""


# Pasted text has other spaces and dashes.
DIALECTS = {
    "RIS": Dialect(
        r"TY\s\s?[-–]", r"([A-Z][A-Z0-9])\s\s?[-–](?:\s|$|(?<=\s\s.))", config.TAG_KEY_MAPPING, True
    ),
    "PubMed": Dialect(
        r"PMID[-–]\s?\d",
        r"([A-Z]{2,4})\s{0,2}[-–](?:\s|$)",
        _USUAL
        | {"PMID": "pubmed_id", "BTI": "book_title", "DP": "date", "JT": "journal_name", "OT": "keywords"},
    ),
    "Web of Science": Dialect(r"PT\s[A-Z]$", r"([A-Z][A-Z0-9])(?:\s|$)", config.WOK_TAG_KEY_MAPPING, True),
    "EndNote": Dialect(
        r"%0 \w",
        r"%(\S)(?:\s|$)",
        {
            "T": "title",
            "X": "abstract",
            "A": "authors",
            "K": "keywords",
            "D": "year",
            "J": "journal_name",
            "R": "doi",
        },
    ),
    "RefWorks": Dialect(
        r"RT (Journal|Book|Conference|Dissertation|Report|Generic|Web Page)",
        r"([A-Z][A-Z0-9])(?:\s|$)",
        _USUAL | {"T1": "title", "A1": "authors", "K1": "keywords", "DO": "doi"},
    ),
    "Cochrane": Dialect(r"Record #\d+ of \d+$", r"([A-Z]{2,3}):(?:\s|$)", _USUAL),
    "Ovid": Dialect(r"<\d+\.? ?>$", r"([A-Z][A-Z0-9])\s{1,2}[-–](?:\s|$)", _USUAL),
}


class _Parser(RisParser):  # type: ignore[misc]
    """Gives a list for every tag. Else rispy would keep only the first of a tag that is repeated."""

    START_TAG = "\n"

    def __init__(self, dialect: Dialect) -> None:
        names = {self.START_TAG: "", self.UNKNOWN_TAG: "unknown_tag", **dialect.names}
        super().__init__(mapping=names, list_tags=names.keys() - {self.UNKNOWN_TAG})
        self._tag = re.compile(dialect.tag)

    def parse_line(self, line: str) -> tuple[str | None, str]:
        if line == self.END_TAG:
            return line, ""
        found = self._tag.match(line)
        # UK is rispy's own tag, and ER within a reference is a line of text.
        if not found or found[1] in (self.UNKNOWN_TAG, self.END_TAG):
            return None, line.strip()
        return found[1], line[found.end() :].strip()

    def entry(self, lines: list[str]) -> dict[str, Any]:
        (found,) = self.parse_lines(chain([self.START_TAG], lines, [self.END_TAG]))
        found |= found.pop("unknown_tag", {})
        return {
            name: list(filter(None, parts)) if name in _LISTS else " ".join(parts).strip()
            for name, parts in found.items()
            if name
        }


def dialect_of(lines: list[str]) -> Dialect | None:
    """`lines` are a file's first. A database may put lines of its own before the first reference."""
    for at, line in enumerate(lines):
        for dialect in DIALECTS.values():
            if re.match(dialect.start, line.rstrip()) and any(
                re.match(dialect.tag, later.rstrip()) for later in lines[at + 1 : at + 3]
            ):
                return dialect
    return None


def read_references(source: Source) -> Iterator[Batch]:
    dialect = dialect_of(source.first_lines(200))
    if dialect is None:
        raise invalid_file(f"The file is truncated, or not in the tagged format of {', '.join(DIALECTS)}.")
    return read_records(_records(source, dialect), source)


def _references(source: Source, dialect: Dialect) -> Iterator[list[str]]:
    start, end = re.compile(dialect.start), re.compile(r"ER(\s+[-–])?")
    lines: list[str] = []
    size = number = 0
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        # Joined files have a byte order mark before each part.
        text = line.lstrip("\ufeff").rstrip()
        opens, closes = start.match(text), dialect.closed and end.fullmatch(text)
        if lines and (opens or closes or not line):
            if dialect.closed and not closes:
                raise invalid_file(
                    f"The file is truncated: the reference before line {number} does not end with ER."
                )
            yield lines
            lines, size = [], 0
        if opens or (lines and text):
            lines.append(text)
            size += len(text) + 16
            check_limit(size, source.limits.item_bytes, f"characters in the reference at line {number}")


def _records(source: Source, dialect: Dialect) -> Iterator[Record]:
    parser, options, known = _Parser(dialect), source.options, set[str]()
    for number, lines in enumerate(_references(source, dialect), 1):
        entry = parser.entry(lines)
        known |= entry.keys()
        if options.id_column and options.id_column not in entry:
            raise FormatError(
                f"Reference {number} has no {shown(options.id_column)}, which {option('id_column')} names, "
                f"only {', '.join(sorted(entry))}.",
                field="id_column",
            )
        usual = [next(filter(entry.get, names), "") for names in _TEXT]
        screened = [_SCREENED[note] for note in entry.get("notes", ()) if note in _SCREENED]
        # The tag ID counts only within one library, so it is no id unless the caller says so.
        kept = {"record_number" if k == "id" else k: v for k, v in entry.items() if k != "abstract"}
        yield {
            "id": entry.get(options.id_column or ""),
            "text": joined_text(map(entry.get, text_columns((), options) or usual)),
            "label": entry.get(options.label_column) if options.label_column else next(iter(screened), None),
            "metadata": storable_entries(kept, source.limits),
        }
    named = dict.fromkeys(text_columns((), options), "text") | {options.label_column or "": "label"}
    for name in named.keys() - known - {""}:
        raise invalid_file(
            f"No reference has {shown(name)}, which {option(f'{named[name]}_column')} names, "
            f"only {', '.join(sorted(known))}."
        )
