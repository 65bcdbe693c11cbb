"""A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""

import re

# Apostrophes in front count too, so that a reader can always take the first one off again.
_FORMULA = re.compile(r"'*(\s*[-+=@－＋＝＠]|[\t\r])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
