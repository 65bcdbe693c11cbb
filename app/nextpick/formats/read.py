"""The one way in: a file of any format becomes batches, or a FormatError."""

import errno
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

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
    return READERS[format_of_text(source)](source)


def _read_xlsx(source: Source) -> Iterator[Batch]:
    # openpyxl takes longer to import than most files take to read.
    from nextpick.formats.workbook import read_xlsx

    return read_xlsx(source)


def _read_export(tool: str, source: Source) -> Iterator[Batch]:
    start = next(filter(str.strip, source.lines(source.limits.block_bytes)), "").lstrip()
    return {"[": read_json, "{": read_jsonl}.get(start[:1], read_csv)(source, tool)


READERS: Mapping[str, Callable[[Source], Iterator[Batch]]] = {
    "npz": read_npz,
    "npy": read_npy,
    "parquet": read_parquet,
    "arrow": read_ipc,
    "jsonl": read_jsonl,
    "json": read_json,
    "csv": read_csv,
    "tsv": partial(read_csv, delimiters="\t" + DELIMITERS),
    "xlsx": _read_xlsx,
    "images": read_images,
    "coco": read_coco,
    "voc": partial(read_folder, "voc"),
    "yolo": partial(read_folder, "yolo"),
    "txt": _read_txt,
    "text": read_text,
    "conll": read_conll,
    "ris": read_references,
    **{tool: partial(_read_export, tool) for tool in ("label-studio", "doccano", "prodigy")},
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
    ".txt": "txt",
    **dict.fromkeys((".conll", ".iob", ".iob2", ".bio"), "conll"),
    **dict.fromkeys((".ris", ".nbib", ".medline", ".ciw", ".isi", ".enw"), "ris"),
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
    "text/plain": "txt",
    "application/x-research-info-systems": "ris",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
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
