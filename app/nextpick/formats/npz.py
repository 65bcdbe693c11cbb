"""NumPy files as items: an NPZ of named arrays, or an NPY of embeddings."""

import zipfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.formats.batch import Batch, FormatError, invalid_file
from nextpick.formats.limits import BATCH_BYTES, Limits, check_limit, items_per_batch
from nextpick.formats.npy import StoredArray, read_rows, read_whole, stored_array
from nextpick.formats.numeric import AXES, check_shape, checked_column
from nextpick.formats.options import option
from nextpick.formats.source import Source
from nextpick.formats.values import checked_classes, checked_ids, checked_label, checked_name, shown

ARRAY_NAMES = {
    "id": "ids",
    "embedding": "embeddings",
    "probabilities": "probabilities",
    "label": "labels",
    "score": "scores",
    "cost": "costs",
    "spread": "spread",
    "cell_probabilities": "cell_probabilities",
    "cell_embeddings": "cell_embeddings",
    "classes": "classes",
    "embedding_space": "embedding_space",
}
LAYOUTS = {0: "(items,)", 1: "(items, values)", 3: "(items, height, width, values)"}


def read_npz(source: Source) -> Iterator[Batch]:
    named = source.options.named_columns()
    fields = {name: field for field, name in (ARRAY_NAMES | named).items() if field in ARRAY_NAMES}
    with zipfile.ZipFile(source.path) as archive:
        check_archive(archive, source.limits)
        arrays = {}
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            if name in fields:
                arrays[fields[name]] = stored_array(name, member.file_size, partial(archive.open, member))
            elif not source.options.allow_extra:
                raise FormatError(
                    f"Unknown array {shown(name)}. The arrays are {', '.join(fields)}.",
                    code="unknown_field",
                    field=shown(name).strip("'"),
                )
        for field in named.keys() - arrays.keys():
            raise invalid_file(f"No array {shown(named[field])} can serve for {option(f'{field}_column')}.")
        yield from _batches(arrays, source)


def read_npy(source: Source) -> Iterator[Batch]:
    array = stored_array("embeddings", source.path.stat().st_size, lambda: source.path.open("rb"))
    return _batches({"embedding": array}, source)


def check_archive(archive: zipfile.ZipFile, limits: Limits) -> None:
    """The declared sizes can be trusted: zipfile stops there, with the two methods let through here."""
    members = archive.infolist()
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise invalid_file("The archive must be stored or deflated.")
    if len({member.filename for member in members}) < len(members):
        raise invalid_file("The archive has two parts of one name.")
    limits.check_decompressed(sum(member.file_size for member in members))


def _batches(arrays: dict[str, StoredArray], source: Source) -> Iterator[Batch]:
    limits = source.limits
    classes = _classes(arrays.pop("classes"), limits) if "classes" in arrays else None
    space = _space(arrays.pop("embedding_space"), limits) if "embedding_space" in arrays else None
    if "id" not in arrays and not source.options.number_rows:
        raise invalid_file("The file has no array 'ids'.", field="ids")
    if not arrays:
        raise invalid_file(f"The file has no array 'embeddings'. Name it with {option('embedding_column')}.")
    length = _checked_length(arrays, classes, limits)
    # Half floats double in size when they are cast.
    step = items_per_batch(sum(a.row_bytes * max(1, 4 // a.dtype.itemsize) for a in arrays.values()))
    readers = {field: read_rows(array, step) for field, array in arrays.items()}
    for start in range(0, length, step):
        rows = {field: next(reader) for field, reader in readers.items()}
        places = range(start, min(start + step, length))
        ids = checked_ids(_plain(rows.pop("id")) if "id" in rows else places, places, "index", limits)
        labels = None
        if "label" in rows:
            given = zip(_plain(rows.pop("label")), ids, strict=True)
            labels = [checked_label(label, item, limits) for label, item in given]
        columns = {field: checked_column(field, rows[field], ids, np.arange(len(ids))) for field in rows}
        yield Batch(ids, columns, labels, classes=classes, embedding_space=space, numbered="id" not in arrays)


def _checked_length(arrays: dict[str, StoredArray], classes: list[str] | None, limits: Limits) -> int:
    first = next(iter(arrays.values()))
    for field, array in arrays.items():
        axes = AXES.get(field, 0)
        if len(array.shape) != axes + 1 or 0 in array.shape[1:]:
            raise _unfit(array, f"must have the shape {LAYOUTS[axes]}, not {array.shape}")
        if array.dtype.kind not in ("fiu" if field in AXES else "fiubUS") or not array.dtype.itemsize:
            raise _unfit(array, f"cannot hold values of type {array.dtype}")
        if array.shape[0] != first.shape[0]:
            raise _unfit(array, f"has {array.shape[0]:,} rows, but {first.name!r} has {first.shape[0]:,}")
        check_limit(array.shape[0], limits.items, "items")
        check_limit(array.row_bytes, limits.item_bytes, f"bytes in a row of {array.name}", field=array.name)
        check_shape(field, array.shape[1:], limits)
        if classes is not None and field.endswith("probabilities") and array.shape[-1] != len(classes):
            raise _unfit(array, f"has {array.shape[-1]} columns, but 'classes' names {len(classes)}")
    return first.shape[0]


def _classes(array: StoredArray, limits: Limits) -> list[str]:
    if len(array.shape) != 1:
        raise _unfit(array, f"must have the shape (classes,), not {array.shape}")
    check_limit(array.shape[0], limits.classes, "classes", field="classes")
    check_limit(array.bytes, limits.item_bytes, "bytes in classes", field="classes")
    return checked_classes(_plain(read_whole(array)), limits)


def _space(array: StoredArray, limits: Limits) -> str:
    if array.shape not in ((), (1,)) or array.bytes > BATCH_BYTES:
        raise _unfit(array, "must be one name")
    return checked_name(_plain(read_whole(array).reshape(1))[0], "the embedding_space", array.name, limits)


def _plain(values: NDArray[Any]) -> list[Any]:
    if values.dtype.kind == "S":
        values = np.strings.decode(values, "utf-8")
    elif values.dtype.kind == "f" and values.dtype.itemsize != 8:
        # Through text, a float32 of 0.1 stays 0.1.
        values = values.astype(str).astype(np.float64)
    return list(values.tolist())


def _unfit(array: StoredArray, problem: str) -> FormatError:
    return FormatError(f"The array {array.name!r} {problem}.", field=array.name)
