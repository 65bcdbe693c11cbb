"""A file's text, lines or document."""

import gzip
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from nextpick.formats.batch import invalid_file
from nextpick.formats.limits import BATCH_BYTES, Limits, check_limit, count_values
from nextpick.formats.options import ReadOptions, option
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


@contextmanager
def unpacked(path: Path, limits: Limits) -> Iterator[Path]:
    """Most readers take several passes, so a gzipped file is unpacked once, on disk."""
    if not is_gzipped(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        with gzip.open(path) as packed, (plain := Path(folder, path.stem)).open("wb") as file:
            while block := packed.read(BATCH_BYTES):
                check_limit(file.tell() + len(block), limits.decompressed_bytes, "bytes after decompression")
                file.write(block)
        yield plain


def open_text(path: Path, options: ReadOptions) -> TextIO:
    try:
        return path.open(encoding=options.encoding or "utf-8-sig", newline="")
    except LookupError:
        raise invalid_file(
            f"{shown(options.encoding)} is not an encoding that {option('encoding')} knows."
        ) from None


def read_lines(path: Path, options: ReadOptions, limits: Limits) -> Iterator[str]:
    with unpacked(path, limits) as plain, open_text(plain, options) as file:
        while line := file.readline(limits.item_bytes + 1):
            if len(line) > limits.item_bytes:
                check_limit(len(line), limits.item_bytes, "characters in a line")
            yield line


def first_lines(path: Path, count: int, options: ReadOptions, limits: Limits) -> list[str]:
    """Enough of the first lines that are not empty to tell how the file is laid out."""
    lines = filter(str.strip, read_lines(path, options, limits))
    return [line[:20_000].lstrip("\ufeff") for line in islice(lines, count)]


def load_json(path: Path, options: ReadOptions, limits: Limits) -> Any:
    with unpacked(path, limits) as plain, open_text(plain, options) as file:
        check_limit(plain.stat().st_size, limits.block_bytes, "bytes for one JSON document (use JSON Lines)")
        text = file.read().encode()
    check_limit(count_values(text), limits.block_values, "values for one JSON document (use JSON Lines)")
    return parse_json(text, "The file")


def load_yaml(path: Path, options: ReadOptions, limits: Limits) -> Any:
    """Every value is a string, so that the class `no` does not become False."""
    import yaml

    with unpacked(path, limits) as plain, open_text(plain, options) as file:
        check_limit(plain.stat().st_size, limits.item_bytes, "bytes for one YAML document")
        try:
            return yaml.load(file, yaml.BaseLoader)
        except yaml.YAMLError as error:
            cause = " ".join(str(error).split())
            raise invalid_file(f"{path.name} is not valid YAML: {cause}.") from None
