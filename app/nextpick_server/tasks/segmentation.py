"""Labelled regions of an image, as fractions of it. They add up over the rounds."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, JsonValue, TypeAdapter, model_validator

from nextpick.schemas.fields import ClassName, Request
from nextpick_engine.catalog.regions import LEAST_ROOM, MOST_REGIONS
from nextpick_server.tasks.task import Label, LabelRules

# Enough for fractions that come back rounded to four decimals: a start, a length and the neighbour's start.
_SLACK = 2e-4
_MOST_IN_ALL = 8 * MOST_REGIONS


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
    """A labelled rectangle sent again is a correction. Any other overlap is refused."""
    regions = list(earlier or [])
    before = len(regions)
    corners = np.array([_corners(region) for region in regions + added], order="F")
    for region in added:
        own, others = np.array(_corners(region)), corners[: len(regions)]
        level = np.flatnonzero((others[:, 1] <= own[3]) & (others[:, 3] >= own[1]))
        near = others[level]
        same = level[(np.abs(near - own) <= _SLACK).all(axis=1) & (level < before)]
        shared = np.minimum(near[:, 2:], own[2:]) - np.maximum(near[:, :2], own[:2])
        if len(same):
            regions[same[0]] = region
        elif (shared > _SLACK).all(axis=1).any():
            raise ValueError(f"the region at x={own[0]:g}, y={own[1]:g} overlaps another")
        else:
            corners[len(regions)] = own
            regions.append(region)
    if len(regions) > _MOST_IN_ALL:
        raise ValueError(f"an image can have at most {_MOST_IN_ALL:,} regions")
    return regions


REGIONS = LabelRules(
    shape="a list of regions, each with x, y, width, height, and a label or a mask",
    adapter=TypeAdapter(Annotated[list[Region], Field(min_length=1, max_length=MOST_REGIONS)]),
    extend=_extend,
    is_whole=lambda regions: sum(part["width"] * part["height"] for part in regions) >= 1 - LEAST_ROOM,
)
