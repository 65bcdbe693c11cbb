"""An example as a file: a name that is safe on any disk, and its image at the original size."""

import io
import os
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from nextpick.formats.images import IMAGE_SUFFIXES
from nextpick.formats.writers.examples import DataSet, Example
from nextpick.images import (
    MAX_PIXELS,
    Size,
    UnusableImage,
    decode_image,
    image_size,
    measure,
    unpack_data_uri,
)

_UNSAFE = re.compile(r'[\0-\x1f<>:"/\\|?*]|^[. ]|[. ]$')
_LONGEST = 200


def safe_name(name: str) -> str:
    escaped = _UNSAFE.sub(lambda found: "%2E" if found[0] == "." else quote(found[0], safe=""), name)
    return escaped.encode()[:_LONGEST].decode(errors="ignore")


class Names:
    """Keeps names apart, also on a disk that does not tell upper from lower case."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}

    def unique(self, wanted: str) -> str:
        name = wanted = safe_name(wanted)
        while name.casefold() in self._taken:
            self._taken[wanted.casefold()] += 1
            name = f"{wanted}-{self._taken[wanted.casefold()]}"
        self._taken[name.casefold()] = 1
        return name

    def stem(self, example: Example) -> str:
        return self.unique(_path(example).stem if _path(example).suffix else example.id)


def _path(example: Example) -> PurePosixPath:
    """The file that the image came from, as far as it is known."""
    names = (example.id, str(example.data.get("image")))
    return PurePosixPath(next((name for name in names if name.lower().endswith(IMAGE_SUFFIXES)), ""))


def image_of(example: Example, data_set: DataSet) -> tuple[bytes | None, str, Size | None]:
    """The content, its suffix and its size. Only an image that the pool holds or `originals` has is read."""
    suffix, size, content = _path(example).suffix, image_size(example.data), None
    if (folder := data_set.originals) is not None:
        path = Path(os.path.normpath(folder.resolve() / _path(example)))
        with suppress(OSError, ValueError):
            content = path.read_bytes() if path.is_relative_to(folder.resolve()) else None
    if content is None and str(example.data.get("image")).startswith("data:"):
        with suppress(UnusableImage):
            content = unpack_data_uri(example.data["image"])
    if content is None or (found := measure(io.BytesIO(content))) is None:
        data_set.losses["Images that the pool does not hold, and that were not written (see --images)"] += 1
        return None, suffix or ".jpg", size
    if size and size != found:
        with suppress(UnusableImage):
            content = _enlarged(content, size)
            data_set.losses["Images that were shrunk on upload, and are enlarged again (see --images)"] += 1
    if content.startswith(b"\xff\xd8") and suffix.lower() not in (".jpg", ".jpeg"):
        suffix = ".jpg"
    return content, suffix or ".png", size or found


def _enlarged(content: bytes, size: Size) -> bytes:
    if size[0] * size[1] > MAX_PIXELS:
        raise UnusableImage("The size on record is past the limit.")
    decode_image(content).resize(size).save(packed := io.BytesIO(), "JPEG", quality=90)
    return packed.getvalue()


def put(path: Path, content: bytes | str | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
