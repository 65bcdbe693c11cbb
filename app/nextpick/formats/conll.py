"""CoNLL: a token a line with its tag last, and an empty line between sentences."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from nextpick.formats.batch import Batch, invalid_file
from nextpick.formats.bio import TAG, sentence
from nextpick.formats.limits import check_limit
from nextpick.formats.objects import Record, read_records
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.source import Source
from nextpick.formats.values import shown

_PLACE = re.compile(r"\d+([-.]\d+)?")
_LINES_TO_TELL = 200


def read_conll(source: Source) -> Iterator[Batch]:
    return read_records(_sentences(source), source, settings={"task": "tokens"})


def is_conll(lines: Iterable[str]) -> bool:
    rows = [_cells(line) for line in lines if line.strip() and not _is_comment(line)]
    return bool(rows) and 2 * sum(len(row) > 1 and bool(TAG.fullmatch(row[-1])) for row in rows) > len(rows)


def _cells(line: str) -> list[str]:
    line = line.strip(" \t\r\n")
    return [cell.strip(" ") for cell in line.split("\t")] if "\t" in line else re.split(" +", line)


def _is_comment(line: str) -> bool:
    """`#` is a token too, and `# = O` would be a strange comment."""
    return line.startswith("-DOCSTART-") or (line.startswith("# ") and not TAG.fullmatch(_cells(line)[-1]))


def _is_numbered(lines: list[str]) -> bool:
    """As in GermEval and Universal NER, where each token's place in its sentence comes before it."""
    rows = [_cells(line) for line in lines if not _is_comment(line)]
    places = [row[0] for row in rows if len(row) > 2 and _PLACE.fullmatch(row[0])]
    return len(places) == len(rows) and places[:1] in (["0"], ["1"])


def _sentences(source: Source) -> Iterator[Record]:
    start, limits = source.first_lines(_LINES_TO_TELL), source.limits
    tagged = any(len(_cells(line)) > 1 for line in start if not _is_comment(line))
    token_at, tag_at = (_column(source.options, name) for name in ("text_column", "label_column"))
    if token_at is None and _is_numbered(start):
        token_at = 1
    tokens: list[str] = []
    tags: list[str] = []
    item, size = None, 0
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        line = line.lstrip("\ufeff")
        if _is_comment(line):
            name, _, value = map(str.strip, line[1:].partition("="))
            # A sentence's number counts only within its file.
            if value and (name == "id" or (name == "sent_id" and not value.isdecimal())):
                item = value
        elif line.strip(" \t\r\n"):
            cells = _cells(line)
            tag = cells[-1] if tag_at is None else "".join(cells[tag_at : tag_at + 1])
            fits = len(cells) > max(1, token_at or 0) and (TAG.fullmatch(tag) or (tag and tag_at))
            if tagged and not fits:
                raise invalid_file(
                    f"Line {number} must hold a token and a tag like B-PER, not {shown(line.strip())}. "
                    f"If the tag is not last, give its column's number with {option('label_column')}."
                )
            tokens.append(cells[token_at or 0] if tagged else cells[0])
            tags.append(tag)
            size += len(line)
            check_limit(size, limits.item_bytes, f"characters in the sentence at line {number}")
            check_limit(len(tokens), limits.tokens, f"tokens in the sentence at line {number}")
        elif tokens:
            yield {"id": item} | sentence(tokens, tags if tagged else None)
            tokens, tags, item, size = [], [], None, 0


def _column(options: ReadOptions, name: str) -> int | None:
    if (given := getattr(options, name)) is None:
        return None
    if not given.isdecimal() or not int(given):
        raise invalid_file(f"For CoNLL, {option(name)} is a column's number, from 1.")
    return int(given) - 1
