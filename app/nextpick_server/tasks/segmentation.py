"""Labelled regions of an image, as fractions of it. They add up over the rounds."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, JsonValue, TypeAdapter, model_validator

from nextpick_server.fields import ClassName, Request
from nextpick_server.tasks.task import Label, Task

# Fractions such as a third come back from clients rounded.
_SLACK = 1e-4
_MAX_REGIONS = 4096


class Region(Request):
    x: float = Field(strict=True, ge=0)
    y: float = Field(strict=True, ge=0)
    width: float = Field(strict=True, gt=0)
    height: float = Field(strict=True, gt=0)
    label: ClassName | None = None
    mask: JsonValue = None
    """The region's pixels in any form that the caller likes. Stored, never read."""

    @model_validator(mode="after")
    def _inside_image(self) -> Self:
        if max(self.x + self.width, self.y + self.height) > 1 + _SLACK:
            raise ValueError("the region reaches outside the image; give fractions from 0 to 1")
        if self.label is None and self.mask is None:
            raise ValueError("a region needs a label or a mask")
        return self


def _corners(region: dict[str, Any]) -> list[float]:
    return [region["x"], region["y"], region["x"] + region["width"], region["y"] + region["height"]]


def _extend(earlier: Label, added: Label) -> Label:
    """The same rectangle again is a correction. Any other overlap is refused."""
    regions = list(earlier or [])
    corners = np.array([_corners(region) for region in regions + added])
    for region in added:
        own, others = np.array(_corners(region)), corners[: len(regions)]
        shared = np.minimum(others[:, 2:], own[2:]) - np.maximum(others[:, :2], own[:2])
        touched = np.flatnonzero((shared > _SLACK).all(axis=1))
        if len(touched) == 0:
            corners[len(regions)] = own
            regions.append(region)
        elif np.abs(others[touched[0]] - own).max() <= _SLACK:
            regions[touched[0]] = region
        else:
            raise ValueError(f"the region at x={own[0]:g}, y={own[1]:g} overlaps a labelled one")
    if len(regions) > _MAX_REGIONS:
        raise ValueError(f"an image can have at most {_MAX_REGIONS} regions")
    return regions


SEGMENTATION = Task(
    shape="a list of regions, each with x, y, width, height, and a label or a mask",
    adapter=TypeAdapter(Annotated[list[Region], Field(min_length=1, max_length=_MAX_REGIONS)]),
    outputs=frozenset({"cell_probabilities", "cell_embeddings"}),
    extend=_extend,
    is_whole=lambda regions: sum(part["width"] * part["height"] for part in regions) >= 1 - 10 * _SLACK,
)
