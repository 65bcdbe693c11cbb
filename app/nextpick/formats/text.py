"""A text file's lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from nextpick.formats.batch import FormatError
from nextpick.formats.limits import Limits, check_limit
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.values import shown


def open_text(path: Path, options: ReadOptions) -> TextIO:
    try:
        return path.open(encoding=options.encoding or "utf-8-sig", newline="")
    except LookupError:
        raise FormatError(
            f"{shown(options.encoding)} is not an encoding that {option('encoding')} knows.",
            code="invalid_file",
        ) from None


def read_lines(path: Path, options: ReadOptions, limits: Limits) -> Iterator[str]:
    with open_text(path, options) as file:
        while line := file.readline(limits.item_bytes + 1):
            check_limit(len(line), limits.item_bytes, "characters in a line")
            yield line
