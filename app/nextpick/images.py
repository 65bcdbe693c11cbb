"""Decodes images within limits, and packs them into `data:` URIs. Pillow is imported when it is needed."""

import base64
import binascii
import io
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import unquote_to_bytes

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 64_000_000
INLINE_BYTES = 100_000
INLINE_SIDE = 1024
SIZE_KEYS = ("image_width", "image_height")
"""In an item's `data`: the size of the original image, upright."""
NEEDS_EXTRA = "needs nextpick's extra `embed`: pip install '.[embed]' in its folder."

# Pillow knows dozens more, some of which start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_SHOWN_BY_BROWSERS = {b"\xff\xd8\xff": "jpeg", b"\x89PNG": "png", b"GIF8": "gif", b"RIFF": "webp"}
_ORIENTATION, _ON_ITS_SIDE = 0x0112, (5, 6, 7, 8)

Size = tuple[int, int]


class UnusableImage(ValueError):
    """The message names the cause."""


def decode_image(content: bytes, max_pixels: int = MAX_PIXELS) -> "Image":
    """Upright and in RGB, as a browser would show it on a white page."""
    import numpy as np
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as opened:
            if math.prod(opened.size) > max_pixels:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(opened)
        if image.mode.startswith(("I", "F")):
            # Pillow would clip 16-bit grey at 255, which leaves a scan white.
            values = np.nan_to_num(np.asarray(image, np.float32))
            image = Image.fromarray(((values - values.min()) * (255 / (np.ptp(values) or 1))).astype("u1"))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")
    except Image.DecompressionBombError:
        raise UnusableImage(f"The image has more pixels than the limit of {max_pixels:,}.") from None
    except UnidentifiedImageError:
        raise UnusableImage(f"It is no image of these formats: {', '.join(_FORMATS)}.") from None
    # Given corrupt bytes, the decoders raise nearly every kind of exception.
    except Exception as error:
        raise UnusableImage(f"The image is damaged: {str(error)[:200]}") from None


def inline_image(content: bytes) -> str:
    """A URI that fits in an item's `data`. A broken image stays broken, for the worker to report."""
    kind = next((kind for start, kind in _SHOWN_BY_BROWSERS.items() if content.startswith(start)), None)
    if kind is None or len(content) > INLINE_BYTES:
        try:
            content, kind = _as_small_jpeg(decode_image(content)), "jpeg"
        except UnusableImage:
            content = content[:INLINE_BYTES]
    media_type = f"image/{kind}" if kind else "application/octet-stream"
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def image_data(content: bytes) -> dict[str, Any]:
    """An item's `data` for an image, with its original size if it may have been shrunk."""
    data: dict[str, Any] = {"image": inline_image(content)}
    kept = len(content) <= INLINE_BYTES and content.startswith(tuple(_SHOWN_BY_BROWSERS))
    size = None if kept else measure(io.BytesIO(content))
    return data | dict(zip(SIZE_KEYS, size or (), strict=False))


def measure(file: IO[bytes]) -> Size | None:
    """The upright width and height, from the header. None for a broken image."""
    from PIL import Image

    with suppress(Exception), Image.open(file, formats=_FORMATS) as image:
        # Asked for EXIF data, a PNG file that has shown none would be decoded whole.
        tagged = image.format != "PNG" or "exif" in image.info
        width, height = image.size
        turned = tagged and image.getexif().get(_ORIENTATION) in _ON_ITS_SIDE
        return (height, width) if turned else (width, height)
    return None


def image_size(data: Mapping[str, Any] | None) -> Size | None:
    """What pixel coordinates refer to: the size on record, or else that of the image inside the item."""
    width, height = ((data or {}).get(key) for key in SIZE_KEYS)
    if isinstance(width, int | float) and isinstance(height, int | float) and min(width, height) >= 1:
        return round(width), round(height)
    if isinstance(uri := (data or {}).get("image"), str) and uri.startswith("data:"):
        with suppress(UnusableImage):
            return measure(io.BytesIO(unpack_data_uri(uri)))
    return None


def unpack_data_uri(uri: str) -> bytes:
    head, _, payload = uri.partition(",")
    content = unquote_to_bytes(payload)
    try:
        return base64.b64decode(content) if head.lower().endswith(";base64") else content
    except binascii.Error:
        raise UnusableImage("The data: URI is not valid base64.") from None


def _as_small_jpeg(image: "Image") -> bytes:
    image.thumbnail((INLINE_SIDE, INLINE_SIDE))
    for quality in (85, 60, 30):
        packed = io.BytesIO()
        image.save(packed, "JPEG", quality=quality)
        if packed.tell() <= 2 * INLINE_BYTES:
            break
    return packed.getvalue()
