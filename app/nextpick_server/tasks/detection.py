"""Boxes on an image, in the caller's own units."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from nextpick_server.core.fields import ClassName, Request
from nextpick_server.tasks.task import LabelRules


class Box(Request):
    x: float = Field(strict=True)
    y: float = Field(strict=True)
    width: float = Field(strict=True, gt=0)
    height: float = Field(strict=True, gt=0)
    label: ClassName


BOXES = LabelRules(
    shape="a list of boxes, each with x, y, width, height and label",
    adapter=TypeAdapter(Annotated[list[Box], Field(max_length=10_000)]),
)
