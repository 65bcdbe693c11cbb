"""The one way in: a file of any format becomes batches, or a FormatError."""

import errno
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.coco import read_coco
from nextpick.formats.delimited import read_csv, read_tsv
from nextpick.formats.images import read_images
from nextpick.formats.ipc import read_ipc
from nextpick.formats.json_files import read_json, read_jsonl
from nextpick.formats.limits import DEFAULT_LIMITS, Limits, check_limit
from nextpick.formats.npz import read_npy, read_npz
from nextpick.formats.options import DEFAULT_OPTIONS, ReadOptions, option
from nextpick.formats.parquet import read_parquet
from nextpick.formats.values import shown
from nextpick.formats.workbook import read_xlsx

READERS: Mapping[str, Callable[[Path, ReadOptions, Limits], Iterator[Batch]]] = {
    "npz": read_npz,
    "npy": read_npy,
    "parquet": read_parquet,
    "arrow": read_ipc,
    "jsonl": read_jsonl,
    "json": read_json,
    "csv": read_csv,
    "tsv": read_tsv,
    "xlsx": read_xlsx,
    "images": read_images,
    "coco": read_coco,
}

SUFFIXES: Mapping[str, str] = {
    ".npz": "npz",
    ".npy": "npy",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "arrow",
    ".arrows": "arrow",
    ".feather": "arrow",
    ".ipc": "arrow",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}

MEDIA_TYPES: Mapping[str, str] = {
    "application/x-npz": "npz",
    "application/vnd.apache.parquet": "parquet",
    "application/x-parquet": "parquet",
    "application/parquet": "parquet",
    "application/x-arrow": "arrow",
    "application/x-jsonl": "jsonl",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.apache.arrow.stream": "arrow",
    "application/x-ndjson": "jsonl",
    "application/ndjson": "jsonl",
    "application/jsonl": "jsonl",
    "application/x-jsonlines": "jsonl",
    "application/jsonlines": "jsonl",
    "text/csv": "csv",
    "application/csv": "csv",
    "text/tab-separated-values": "tsv",
}

# These are the machine's trouble, and must not be blamed on the file.
MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.EROFS)


def read_file(
    path: Path,
    format: str | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[Batch]:
    """A fault can come to light after some batches: apply none until the last has come."""
    format = format or format_of(path)
    if format not in READERS:
        raise FormatError(f"The format must be one of {', '.join(READERS)}.", code="invalid_file")
    count = 0
    try:
        if path.is_file():
            if not path.stat().st_size:
                raise FormatError("The file is empty.", code="invalid_file")
            check_limit(path.stat().st_size, limits.decompressed_bytes, "bytes in the file")
        for batch in READERS[format](path, options, limits):
            count += len(batch.ids)
            check_limit(count, limits.items, "items")
            yield batch
    except FormatError:
        raise
    # Given corrupt bytes, zipfile, NumPy, pyarrow and openpyxl raise nearly every kind of exception.
    except Exception as error:
        if isinstance(error, OSError) and error.errno in MACHINE_ERRORS:
            raise
        raise FormatError(_explained(error, format, options), code="invalid_file") from error


def format_of(path: Path) -> str:
    if path.is_dir():
        return "images"
    if path.suffix.lower() not in SUFFIXES:
        raise FormatError(
            f"The name {shown(path.name)} does not tell the format. Set {option('format')} to one of "
            f"{', '.join(READERS)}.",
            code="ambiguous_file",
        )
    return SUFFIXES[path.suffix.lower()]


def _explained(error: Exception, format: str, options: ReadOptions) -> str:
    if isinstance(error, UnicodeError) and format in ("csv", "tsv", "json", "jsonl", "coco"):
        return (
            f"The file is not {options.encoding or 'UTF-8'} text. Save it as UTF-8, "
            f"or set {option('encoding')}, for example to cp1252 or utf-16."
        )
    if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError | NotADirectoryError):
        return f"Cannot read {error.filename!r}: {error.strerror}."
    cause = ascii(str(error)[:200] or type(error).__name__)[1:-1]
    return f"The file is truncated, corrupt or not in the {format} format ({cause})."
