"""A folder of images, each known by its path inside the folder. No image is opened."""

import os
from collections.abc import Iterator
from pathlib import Path

from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.limits import BATCH_ITEMS, Limits, check_limit
from nextpick.formats.options import ReadOptions
from nextpick.formats.records import batch_from_records

IMAGE_SUFFIXES = (".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
# The second is the folder of resource forks that macOS adds to an archive.
HIDDEN = (".", "__MACOSX")


def read_images(path: Path, options: ReadOptions, limits: Limits) -> Iterator[Batch]:
    root = path.resolve()
    names = []
    for name in _image_names(root, "", {root}):
        names.append(name)
        check_limit(len(names), limits.items, "items")
    if not names:
        raise FormatError(f"The folder holds no images ({', '.join(IMAGE_SUFFIXES)}).", code="invalid_file")
    names.sort()
    for start in range(0, len(names), BATCH_ITEMS):
        records = [{"id": name, "image": str(root / name)} for name in names[start : start + BATCH_ITEMS]]
        yield batch_from_records(records, limits, places=range(start, start + len(records)))


def _image_names(folder: Path, prefix: str, above: set[Path]) -> Iterator[str]:
    """Links are followed, except back to a folder `above`."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(HIDDEN):
                continue
            if entry.is_dir():
                target = Path(entry).resolve()
                if target not in above:
                    yield from _image_names(target, f"{prefix}{entry.name}/", above | {target})
            elif entry.name.lower().endswith(IMAGE_SUFFIXES) and entry.is_file():
                yield prefix + entry.name
