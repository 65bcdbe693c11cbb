"""What labelled rectangles leave of an image. They need not follow the grid."""

from collections.abc import Sequence

import numpy as np

from nextpick_engine.catalog.regions import LEAST_ROOM
from nextpick_engine.pool import Mask, Numbers, Rectangle

SLIVER = 1e-7
"""Edges closer than this are one edge: sums of fractions such as 1/48 are not exact."""


def area(rectangles: Sequence[Rectangle]) -> float:
    return sum(width * height for _, _, width, height in rectangles)


def has_room(taken: Sequence[Rectangle]) -> bool:
    return 1 - area(taken) > LEAST_ROOM or area(remainder(taken)) > LEAST_ROOM


def remainder(taken: Sequence[Rectangle]) -> tuple[Rectangle, ...]:
    """Disjoint rectangles that make up the rest of the image, found by a sweep from top to bottom."""
    left, top, width, height = np.array(taken, float).reshape(-1, 4).T
    right, bottom = left + width, top + height
    edges = np.unique(np.concatenate([[0, 1], top, bottom]).clip(0, 1))
    edges = edges[np.diff(edges, append=2) > SLIVER].tolist()
    finished: list[Rectangle] = []
    growing: dict[tuple[float, float], float] = {}
    for y in edges:
        crossing = (top <= y + SLIVER) & (bottom > y + SLIVER)
        gaps = _gaps(left[crossing], right[crossing]) if y < 1 else []
        continued = {gap: growing.pop(gap, y) for gap in gaps}
        finished += [(start, since, end - start, y - since) for (start, end), since in growing.items()]
        growing = continued
    return tuple(finished)


def free_cells(taken: Sequence[Rectangle], height: int, width: int) -> Mask:
    """The cells that no rectangle covers, even in part."""
    free = np.ones((height, width), bool)
    for x, y, across, down in taken:
        free[cells_under(y, down, height), cells_under(x, across, width)] = False
    return free


def cells_under(start: float, length: float, cells: int) -> slice:
    first = min(max(int((start + SLIVER) * cells), 0), cells - 1)
    return slice(first, max(int(np.ceil((start + length - SLIVER) * cells)), first + 1))


def within_share(rectangle: Rectangle, share: float) -> Rectangle:
    """Shrunk about its centre, if it is larger than that share of the image."""
    x, y, width, height = rectangle
    factor = min(1.0, (share / (width * height)) ** 0.5)
    return (x + width * (1 - factor) / 2, y + height * (1 - factor) / 2, width * factor, height * factor)


def _gaps(starts: Numbers, ends: Numbers) -> list[tuple[float, float]]:
    order = np.argsort(starts)
    lows = np.maximum.accumulate(np.append(0, ends[order]))
    highs = np.append(starts[order], 1).clip(max=1)
    wide = highs - lows > SLIVER
    return list(zip(lows[wide].tolist(), highs[wide].tolist(), strict=True))
