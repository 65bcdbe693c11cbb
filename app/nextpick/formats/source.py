"""The file that a reader is given, as lines or as a document."""

import gzip
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self, TextIO

from nextpick.formats.batch import invalid_file
from nextpick.formats.limits import BATCH_BYTES, DEFAULT_LIMITS, Limits, check_limit, count_values
from nextpick.formats.options import DEFAULT_OPTIONS, ReadOptions, option
from nextpick.formats.values import parse_json, shown

GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def is_gzipped(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def first_bytes(path: Path, count: int) -> bytes:
    """A damaged gzip file has none."""
    with suppress(*GZIP_ERRORS), gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
        return file.read(count)
    return b""


@dataclass(frozen=True)
class Source:
    """A file or folder, with what the caller says of it and how much it may hold."""

    path: Path
    options: ReadOptions = DEFAULT_OPTIONS
    limits: Limits = DEFAULT_LIMITS

    def at(self, path: Path) -> Self:
        return replace(self, path=path)

    def with_options(self, **changes: Any) -> Self:
        return replace(self, options=replace(self.options, **changes))

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        """Most readers take several passes, so a gzipped file is unpacked once, on disk."""
        if not is_gzipped(self.path):
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            with gzip.open(self.path) as packed, (plain := Path(folder, self.path.stem)).open("wb") as file:
                while block := packed.read(BATCH_BYTES):
                    self.limits.check_decompressed(file.tell() + len(block))
                    file.write(block)
            yield plain

    def lines(self, longest: int | None = None) -> Iterator[str]:
        longest = longest or self.limits.item_bytes
        with self.unpacked() as plain, self._open(plain) as file:
            while line := file.readline(longest + 1):
                if len(line) > longest:
                    check_limit(len(line), longest, "characters in a line")
                yield line

    def first_lines(self, count: int) -> list[str]:
        """Enough of the first lines that are not empty to tell how the file is laid out."""
        return [line[:20_000].lstrip("\ufeff") for line in islice(filter(str.strip, self.lines()), count)]

    def json(self) -> Any:
        what = "for one JSON document (use JSON Lines)"
        with self.unpacked() as plain, self._open(plain) as file:
            check_limit(plain.stat().st_size, self.limits.block_bytes, f"bytes {what}")
            text = file.read().encode()
        check_limit(count_values(text), self.limits.block_values, f"values {what}")
        return parse_json(text, "The file")

    def yaml(self) -> Any:
        """Every value is a string, so that the class `no` does not become False."""
        import yaml

        with self.unpacked() as plain, self._open(plain) as file:
            check_limit(plain.stat().st_size, self.limits.item_bytes, "bytes for one YAML document")
            try:
                return yaml.load(file, yaml.BaseLoader)
            except yaml.YAMLError as error:
                cause = " ".join(str(error).split())
                raise invalid_file(f"{self.path.name} is not valid YAML: {cause}.") from None

    def _open(self, plain: Path) -> TextIO:
        try:
            return plain.open(encoding=self.options.encoding or "utf-8-sig", newline="")
        except LookupError:
            raise invalid_file(
                f"{shown(self.options.encoding)} is not an encoding that {option('encoding')} knows."
            ) from None
