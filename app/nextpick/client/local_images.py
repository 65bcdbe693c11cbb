"""Images on this machine travel inside their items: neither a worker nor a browser can read their paths."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nextpick.client.parts import PART_BYTES
from nextpick.formats.batch import Batch, Column
from nextpick.formats.images import IMAGE_SUFFIXES
from nextpick.images import image_data

_AT_ONCE = 32
_NOT_FOUND = (
    "Some images are not in the file's folder, so only their paths were sent. "
    "To send the images, put the file beside them."
)


def with_images(batches: Iterable[Batch], source: Path) -> Iterator[Batch]:
    """`source` is the image folder, or a file whose paths start from the folder that it is in."""
    folder = source.resolve() if source.is_dir() else source.absolute().parent.resolve()
    for batch in batches:
        if batch.raw and any(data and "image" in data for data in batch.data or ()):
            yield from _inlined_runs(batch, folder)
        else:
            yield batch


def _inlined_runs(batch: Batch, folder: Path) -> Iterator[Batch]:
    given = batch.data or []
    start = size = 0
    run: list[dict[str, Any] | None] = []
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        for at in range(0, len(given), _AT_ONCE):
            some = list(threads.map(partial(_inlined, folder=folder), given[at : at + _AT_ONCE]))
            run += some
            size += sum(len(str(data.get("image"))) for data in some if data)
            stop = start + len(run)
            if size >= PART_BYTES or stop == len(given):
                lost = [_NOT_FOUND] * any(map(_is_lost, run))
                yield replace(_between(batch, start, stop), data=run, warnings=[*batch.warnings, *lost])
                start, size, run = stop, 0, []


def _is_lost(data: dict[str, Any] | None) -> bool:
    """A worker may be able to read an absolute path or a URL."""
    name = str((data or {}).get("image"))
    return name.lower().endswith(IMAGE_SUFFIXES) and "://" not in name and not Path(name).is_absolute()


def _between(batch: Batch, start: int, stop: int) -> Batch:
    columns = {}
    for field, column in batch.columns.items():
        inside = (start <= column.at) & (column.at < stop)
        if inside.any():
            columns[field] = Column(column.at[inside] - start, column.values[inside])
    labels, metadata = (values and values[start:stop] for values in (batch.labels, batch.metadata))
    return replace(batch, ids=batch.ids[start:stop], columns=columns, labels=labels, metadata=metadata)


def _inlined(data: dict[str, Any] | None, folder: Path) -> dict[str, Any] | None:
    name = data and data.get("image")
    if data is None or not isinstance(name, str) or not name.lower().endswith(IMAGE_SUFFIXES):
        return data
    # Someone else's spreadsheet must not send off files from elsewhere on this machine.
    for path in (Path(os.path.normpath(folder / below / name)) for below in ("", "images")):
        if path.is_relative_to(folder) and os.path.isfile(path):  # noqa: PTH113
            found = image_data(path.read_bytes())
            # A size that came with the item is the one that its boxes refer to.
            return found | data | {"image": found["image"]}
    return data
