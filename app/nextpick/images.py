"""Decodes images within limits, and packs them into `data:` URIs. Pillow is imported when it is needed."""

import base64
import binascii
import io
import math
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 64_000_000
INLINE_BYTES = 100_000
INLINE_SIDE = 1024
NEEDS_EXTRA = "needs nextpick's extra `embed`: pip install '.[embed]' in its folder."

# Pillow knows dozens more, some of which start other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_SHOWN_BY_BROWSERS = {b"\xff\xd8\xff": "jpeg", b"\x89PNG": "png", b"GIF8": "gif", b"RIFF": "webp"}


class UnusableImage(ValueError):
    """The message names the cause."""


def decode_image(content: bytes, max_pixels: int = MAX_PIXELS) -> "Image":
    """Upright and in RGB, as a browser would show it on a white page."""
    import numpy as np

    try:
        from PIL import Image, ImageOps, UnidentifiedImageError
    except ImportError:
        raise ImportError(f"Reading images {NEEDS_EXTRA}") from None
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
