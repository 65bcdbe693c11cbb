"""Square windows of cells: their figures, and the greedy choice of those that do not overlap."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d

from nextpick_engine.catalog.regions import MOST_REGIONS
from nextpick_engine.models.tasks.base import uncertainty
from nextpick_engine.numerics.rectangles import area, free_cells, remainder, within_share
from nextpick_engine.pool import Mask, Rectangle

THINNEST = 1e-3
"""Thinner strips come from a client's rounding, and are asked for only when nothing else is left."""


class Region(NamedTuple):
    rectangle: Rectangle
    score: float


def window_mean(values: Tensor, radius: int) -> Tensor:
    """For each cell of (height, width, ...), the mean over the part of its window that lies in the image."""
    channels = values.reshape(*values.shape[:2], -1).permute(2, 0, 1)[None]
    means = avg_pool2d(channels, 2 * radius + 1, 1, radius, count_include_pad=False)
    return means[0].permute(1, 2, 0).reshape(values.shape)


def impurity(probabilities: Tensor, radius: int) -> Tensor:
    """The entropy of the predicted classes in each cell's window, over ln(classes)."""
    classes = probabilities.shape[2]
    predicted = torch.zeros_like(probabilities).scatter_(2, probabilities.max(2, keepdim=True).indices, 1.0)
    return uncertainty(window_mean(predicted, radius), "entropy") / math.log(max(classes, 2))


def best_regions(
    scores: NDArray[np.floating], taken: Sequence[Rectangle], share: float, radius: int, times: int = 1
) -> list[Region]:
    """Windows round the best cells, clear of each other and of `taken`, within `times` × the share.

    Windows get smaller only where the share or the room left holds no larger one. Any image with room
    gets a region, if need be a part of one cell. Once no cell is free, the strips between rectangles follow.
    """
    height, width = scores.shape
    free = free_cells(taken, height, width)
    cells = share * height * width * (1 + 1e-9)
    left = times * cells
    regions: list[Region] = []
    for reach in range(min(radius, int((max(cells, 1) ** 0.5 - 1) / 2)), -1, -1):
        side = 2 * reach + 1
        count = min(max(int(left / side**2), not regions), times * MOST_REGIONS - len(regions))
        for row, column in _best_centres(scores, free, reach, count):
            window = ((column - reach) / width, (row - reach) / height, side / width, side / height)
            regions.append(Region(within_share(window, share * (1 + 1e-9)), float(scores[row, column])))
            left -= side**2
        if regions and left < side**2:
            break
    if left > 0 and not free.any():
        rest = remainder([*taken, *(region.rectangle for region in regions)])
        for strip in sorted(rest, key=lambda rectangle: -area([rectangle])):
            strip = within_share(strip, share)
            size = area([strip]) * height * width
            if size <= left and (not regions or min(strip[2:]) >= THINNEST):
                regions.append(Region(strip, 0.0))
                left -= size
    return regions[: times * MOST_REGIONS]


def _best_centres(scores: NDArray[np.floating], free: Mask, reach: int, count: int) -> list[tuple[int, int]]:
    """Also takes their windows out of `free`."""
    side = 2 * reach + 1
    if side > min(free.shape):
        return []
    blocked = np.pad((~free).cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    inside = blocked[side:, side:] - blocked[:-side, side:] - blocked[side:, :-side] + blocked[:-side, :-side]
    fits = np.pad(inside == 0, reach)
    places = np.flatnonzero(fits)
    centres: list[tuple[int, int]] = []
    for place in places[np.argsort(-scores.ravel()[places], kind="stable")].tolist():
        if len(centres) == count:
            break
        row, column = divmod(place, free.shape[1])
        if fits[row, column]:
            centres.append((row, column))
            fits[max(row - 2 * reach, 0) : row + side, max(column - 2 * reach, 0) : column + side] = False
            free[row - reach : row + reach + 1, column - reach : column + reach + 1] = False
    return centres
