"""The one way in: a file of any format becomes batches, or a FormatError."""

import errno
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nextpick.formats.annotations.folder import format_of_folder, read_folder, unread_note
from nextpick.formats.batch import Batch, FormatError, ambiguous_file, invalid_file
from nextpick.formats.coco import read_coco
from nextpick.formats.conll import read_conll
from nextpick.formats.delimited import DELIMITERS, read_csv
from nextpick.formats.images import read_images
from nextpick.formats.ipc import read_ipc
from nextpick.formats.json_files import read_json, read_jsonl
from nextpick.formats.label_cells import without_unlabelled
from nextpick.formats.label_shapes import with_task
from nextpick.formats.limits import DEFAULT_LIMITS, Limits, check_limit
from nextpick.formats.lines import format_of_text, read_text
from nextpick.formats.npz import read_npy, read_npz
from nextpick.formats.options import DEFAULT_OPTIONS, ReadOptions, option
from nextpick.formats.own_export import as_exported
from nextpick.formats.parquet import read_parquet
from nextpick.formats.references import read_references
from nextpick.formats.source import Source, suffix_of
from nextpick.formats.values import checked_ids, shown


def _read_txt(source: Source) -> Iterator[Batch]:
    return FORMATS[format_of_text(source)].read(source)


def _read_xlsx(source: Source) -> Iterator[Batch]:
    # openpyxl takes longer to import than most files take to read.
    from nextpick.formats.workbook import read_xlsx

    return read_xlsx(source)


def _read_export(tool: str, source: Source) -> Iterator[Batch]:
    start = next(filter(str.strip, source.lines(source.limits.block_bytes)), "").lstrip()
    return {"[": read_json, "{": read_jsonl}.get(start[:1], read_csv)(source, tool)


class Format(NamedTuple):
    read: Callable[[Source], Iterator[Batch]]
    suffixes: str = ""
    media_types: str = ""
    """Like the suffixes, they have spaces between them."""


FORMATS: Mapping[str, Format] = {
    "npz": Format(read_npz, ".npz", "application/x-npz"),
    "npy": Format(read_npy, ".npy"),
    "parquet": Format(
        read_parquet,
        ".parquet .pq",
        "application/vnd.apache.parquet application/x-parquet application/parquet",
    ),
    "arrow": Format(
        read_ipc,
        ".arrow .arrows .feather .ipc",
        "application/x-arrow application/vnd.apache.arrow.file application/vnd.apache.arrow.stream",
    ),
    "jsonl": Format(
        read_jsonl,
        ".jsonl .ndjson",
        "application/x-jsonl application/x-ndjson application/ndjson application/jsonl "
        "application/x-jsonlines application/jsonlines",
    ),
    "json": Format(read_json, ".json"),
    "csv": Format(read_csv, ".csv", "text/csv application/csv"),
    "tsv": Format(partial(read_csv, delimiters="\t" + DELIMITERS), ".tsv .tab", "text/tab-separated-values"),
    "xlsx": Format(
        _read_xlsx, ".xlsx .xlsm", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    ),
    "images": Format(read_images),
    "coco": Format(read_coco),
    "voc": Format(partial(read_folder, "voc")),
    "yolo": Format(partial(read_folder, "yolo")),
    "txt": Format(_read_txt, ".txt", "text/plain"),
    "text": Format(read_text),
    "conll": Format(read_conll, ".conll .iob .iob2 .bio"),
    "ris": Format(
        read_references, ".ris .nbib .medline .ciw .isi .enw", "application/x-research-info-systems"
    ),
    **{tool: Format(partial(_read_export, tool)) for tool in ("label-studio", "doccano", "prodigy")},
}
READERS = {name: one.read for name, one in FORMATS.items()}
SUFFIXES = {suffix: name for name, one in FORMATS.items() for suffix in one.suffixes.split()}
MEDIA_TYPES = {media_type: name for name, one in FORMATS.items() for media_type in one.media_types.split()}

# These are the machine's trouble, and must not be blamed on the file.
MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.EROFS)


def read_file(
    path: Path,
    format: str | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[Batch]:
    """A fault can come to light after some batches: apply none until the last has come."""
    found, format = not format, format or format_of(path)
    if format not in READERS:
        raise invalid_file(f"The format must be one of {', '.join(READERS)}.")
    count = 0
    try:
        with Source(path, options, limits).unpacked() as plain:
            if plain.is_file():
                if not plain.stat().st_size:
                    raise invalid_file("The file is empty.")
                check_limit(plain.stat().st_size, limits.decompressed_bytes, "bytes in the file")
            for batch in READERS[format](Source(plain, options, limits)):
                if not count:
                    unread = unread_note(plain) if found and format == "images" else []
                    batch = with_task(replace(batch, warnings=[*batch.warnings, *unread]))
                count += len(batch.ids)
                check_limit(count, limits.items, "items")
                yield adjusted(batch, options, limits)
    except FormatError:
        raise
    # Given corrupt bytes, zipfile, NumPy, pyarrow and openpyxl raise nearly every kind of exception.
    except Exception as error:
        if isinstance(error, OSError) and error.errno in MACHINE_ERRORS:
            raise
        raise invalid_file(_explained(error, format, options)) from error


def adjusted(batch: Batch, options: ReadOptions, limits: Limits) -> Batch:
    """Applies the options that mean the same for every format."""
    if options.id_prefix:
        ids = [options.id_prefix + item for item in batch.ids]
        batch = replace(batch, ids=checked_ids(ids, range(len(ids)), "index", limits))
    return as_exported(without_unlabelled(batch, options.unlabelled))


def format_of(path: Path) -> str:
    return format_of_folder(path) if path.is_dir() else format_of_name(path.name)


def format_of_name(name: str) -> str:
    suffix = suffix_of(name)
    if suffix not in SUFFIXES:
        raise ambiguous_file(
            f"The name {shown(name)} does not tell the format. Set {option('format')} to one of "
            f"{', '.join(READERS)}."
        )
    return SUFFIXES[suffix]


def _explained(error: Exception, format: str, options: ReadOptions) -> str:
    if isinstance(error, UnicodeError) and format not in ("npz", "npy", "parquet", "arrow", "xlsx"):
        return (
            f"The file is not {options.encoding or 'UTF-8'} text. Save it as UTF-8, "
            f"or set {option('encoding')}, for example to cp1252 or utf-16."
        )
    if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError | NotADirectoryError):
        return f"Cannot read {error.filename!r}: {error.strerror}."
    cause = ascii(str(error)[:200] or type(error).__name__)[1:-1]
    return f"The file is truncated, corrupt or not in the {format} format ({cause})."
