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

_UNSAFE = re.compile(r'[\0-\x1f\x7f\ufffe\uffff<>:"/\\|?*]|^[. ]|[. ]$')
_WINDOWS_DEVICE = re.compile(
    r"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))", re.IGNORECASE
)
_LONGEST = 200


def safe_name(name: str) -> str:
    escaped = _UNSAFE.sub(lambda found: "%2E" if found[0] == "." else quote(found[0], safe=""), name)
    short = escaped.encode()[:_LONGEST].decode(errors="ignore").rstrip(". ")
    return _WINDOWS_DEVICE.sub(r"\1_", short) or "_"


class Names:
    """Keeps names apart, also on a disk that does not tell upper from lower case."""

    def __init__(self, *, one_word: bool = False) -> None:
        self._taken: dict[str, int] = {}
        self._one_word = one_word

    def _safe(self, name: str) -> str:
        return re.sub(r"[\s#]", "_", safe_name(name)) if self._one_word else safe_name(name)

    def unique(self, wanted: str) -> str:
        name = wanted = self._safe(wanted)
        while name.casefold() in self._taken:
            self._taken[wanted.casefold()] += 1
            name = f"{wanted}-{self._taken[wanted.casefold()]}"
        self._taken[name.casefold()] = 1
        return name

    def stem(self, example: Example) -> str:
        """The file's own, or where that is taken, with the folders that the file came from in front."""
        if not (path := _path(example)).suffix:
            return self.unique(example.id)
        taken = self._safe(path.stem).casefold() in self._taken
        return self.unique("_".join([*path.parts[:-1][-3:], path.stem]) if taken else path.stem)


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


def as_jpeg(content: bytes | None) -> bytes | None:
    if content is None or content.startswith(b"\xff\xd8"):
        return content
    with suppress(UnusableImage):
        decode_image(content).save(packed := io.BytesIO(), "JPEG", quality=95)
        return packed.getvalue()
    return content


def put(path: Path, content: bytes | str | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
