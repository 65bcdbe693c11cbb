"""Boxes on an image, in the pool's unit if it declares one."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from nextpick.formats.boxes import extent
from nextpick.images import image_size
from nextpick.schemas.fields import ClassName, Request
from nextpick_server.tasks.overlap import Part, f1, most_agreed
from nextpick_server.tasks.task import Label, LabelRules

# Of the image's side: enough for coordinates that were rounded on the way.
_SLACK = 1e-3


class Box(Request):
    x: float = Field(strict=True)
    y: float = Field(strict=True)
    width: float = Field(strict=True, gt=0)
    height: float = Field(strict=True, gt=0)
    label: ClassName


def inside_image(unit: str, boxes: Label, data: Mapping[str, Any]) -> None:
    """Pixels of an image whose size is unknown, as behind a URL, can only be checked for their sign."""
    width, height = extent(unit, image_size(data) if boxes and unit == "pixels" else None) or (None, None)
    for box in boxes:
        for start, length, side in ((box["x"], box["width"], width), (box["y"], box["height"], height)):
            if start < -_SLACK * (side or 1) or (side and start + length > side * (1 + _SLACK)):
                whole = f", which is {width:g} × {height:g} in the pool's unit, {unit}" if side else ""
                raise ValueError(f"the box at x={box['x']:g}, y={box['y']:g} leaves the image{whole}")


def _as_part(box: dict[str, Any]) -> Part:
    return Part(box["label"], box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"])


BOXES = LabelRules(
    shape="a list of boxes, each with x, y, width, height and label",
    adapter=TypeAdapter(Annotated[list[Box], Field(max_length=10_000)]),
    consensus=partial(most_agreed, _as_part),
    agreement=partial(f1, _as_part),
)
