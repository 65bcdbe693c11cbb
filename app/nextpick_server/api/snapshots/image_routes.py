"""Converts the images that a browser cannot read itself, such as TIFF."""

import io
import math
from collections.abc import Callable

from nextpick.images import NEEDS_EXTRA, UnusableImage, image_data, measure, unpack_data_uri
from nextpick.schemas.fields import PoolName
from nextpick.schemas.snapshots import ImageData, ImageIn
from nextpick_server.core.errors import Conflict, Invalid, TooLarge
from nextpick_server.web.call import AsWriter
from nextpick_server.web.route import guarded_router

router = guarded_router("snapshots")

_BYTES_A_PIXEL = 16


@router.post("/pools/{pool}/images")
async def convert_image(pool: PoolName, body: ImageIn, call: AsWriter) -> ImageData:
    """An image as an item's `data`: in a format that browsers show, and shrunk. Nothing is stored."""
    content, pixels = await call.run(lambda: _measured(body.image, call.settings.max_image_pixels))

    def convert(_: Callable[[], None]) -> ImageData:
        data = ImageData(**image_data(content))
        if not data.image.startswith("data:image/"):
            raise _damaged()
        return data

    return await call.run_long_read(convert, _BYTES_A_PIXEL * pixels + 4 * len(content))


def _measured(uri: str, most_pixels: int) -> tuple[bytes, int]:
    try:
        size = measure(io.BytesIO(content := unpack_data_uri(uri)))
    except UnusableImage:
        size = None
    except ImportError:
        raise Conflict("extra_missing", f"Reading images {NEEDS_EXTRA}") from None
    if size is None:
        raise _damaged()
    if math.prod(size) > most_pixels:
        raise TooLarge("limit_exceeded", f"The image has more pixels than the limit of {most_pixels:,}.")
    return content, math.prod(size)


def _damaged() -> Invalid:
    return Invalid("invalid_file", "The file is no image, or a damaged one.", field="image")
