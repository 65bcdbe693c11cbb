"""Prepares an image for its encoder, with Pillow alone."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nextpick.images import UnusableImage, decode_image
from nextpick.standalone.runtime import ENCODER_FILE, PREPROCESSING_FILE, Encoder, open_session, unit_rows

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_ASPECT = 8


def centre_crop(image: "Image", width: int, height: int) -> "Image":
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))


def limit_aspect(image: "Image") -> "Image":
    """The short side is scaled up, which would turn a strip one pixel high into gigabytes."""
    return centre_crop(image, *(min(side, LONGEST_ASPECT * min(image.size)) for side in image.size))


def image_pixels(image: "Image", settings: Mapping[str, Any]) -> NDArray[np.float32]:
    image, size = limit_aspect(image), settings["resize"]
    if isinstance(size, int):
        size = [int(size * side / min(image.size)) for side in image.size]
    image = centre_crop(image.resize(size, settings["resample"]), *(settings["crop"] or size))
    values = (np.asarray(image) * settings["rescale"] - settings["mean"]) / settings["deviation"]
    return np.asarray(values.transpose(2, 0, 1), np.float32)


def decoded_images(images: Sequence[Any]) -> Iterator["Image"]:
    """Each is a path, or the bytes of a file."""
    for position, image in enumerate(images):
        try:
            yield decode_image(image if isinstance(image, bytes) else Path(image).read_bytes())
        except (UnusableImage, OSError, TypeError) as error:
            raise ValueError(f"The input at position {position} is no usable image. {error}") from None


def image_encoder(folder: Path) -> Encoder:
    settings = json.loads((folder / PREPROCESSING_FILE).read_bytes())
    model = open_session(folder / ENCODER_FILE)

    def encode(images: Sequence[Any]) -> NDArray[np.float32]:
        prepared, parts = (image_pixels(image, settings) for image in decoded_images(images)), []
        while batch := list(islice(prepared, 4)):
            parts.append(model.run(None, {"pixel_values": np.stack(batch)})[0])
        return unit_rows(np.concatenate(parts))

    return encode
