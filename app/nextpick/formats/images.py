"""A folder of images, each known by its path inside the folder. No image is opened."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from nextpick.formats.batch import Batch, invalid_file
from nextpick.formats.limits import Limits, check_limit
from nextpick.formats.objects import read_records
from nextpick.formats.source import Source

IMAGE_SUFFIXES = (".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
# The second is the folder of resource forks that macOS adds to an archive.
HIDDEN = (".", "__MACOSX")


def read_images(source: Source) -> Iterator[Batch]:
    root = source.path.resolve()
    records = [{"id": name, "image": str(root / name)} for name in image_names(root, source.limits)]
    if source.options.label_column == "folder":
        records = [record | {"label": PurePosixPath(record["id"]).parent.name} for record in records]
    return read_records(records, source)


def image_names(root: Path, limits: Limits) -> list[str]:
    names = sorted(islice(file_names(root, IMAGE_SUFFIXES), limits.items + 1))
    check_limit(len(names), limits.items, "items")
    if not names:
        raise invalid_file(
            f"The folder holds no images ({', '.join(IMAGE_SUFFIXES)}). Other files are read one at a time."
        )
    return names


def file_names(root: Path, suffixes: tuple[str, ...]) -> Iterator[str]:
    return _names(root, "", {root}, suffixes)


def _names(folder: Path, prefix: str, above: set[Path], suffixes: tuple[str, ...]) -> Iterator[str]:
    """Links are followed, except back to a folder `above`."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(HIDDEN):
                continue
            if entry.is_dir():
                target = Path(entry).resolve()
                if target not in above:
                    yield from _names(target, f"{prefix}{entry.name}/", above | {target}, suffixes)
            elif entry.name.lower().endswith(suffixes) and entry.is_file():
                yield prefix + entry.name
