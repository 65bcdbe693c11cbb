"""Labelled boxes: their units, and making those of an annotation file fit their image."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nextpick.formats.batch import FormatError
from nextpick.images import Size

Box = dict[str, Any]
"""`x`, `y`, `width`, `height` and `label`, from the image's top left corner."""

DETECTION = {"task": "detection", "box_unit": "pixels"}
"""The settings of a pool that is made from annotation files."""
_EXTENTS = {"fraction": (1, 1), "percent": (100, 100)}


def extent(unit: str, size: Size | None) -> Size | None:
    """The whole image's width and height in the unit."""
    return _EXTENTS.get(unit, size)


def around(xs: Sequence[float], ys: Sequence[float]) -> Box:
    """The upright box around some points."""
    return {"x": min(xs), "y": min(ys), "width": max(xs) - min(xs), "height": max(ys) - min(ys)}


def around_turned(box: Mapping[str, float], degrees: float | None, aspect: float = 1) -> Box:
    """The upright box around one that is turned about its top left corner.

    `aspect` is how much longer the unit is across than down.
    """
    x, y, width, height = (box[side] for side in ("x", "y", "width", "height"))
    if not (angle := math.radians(degrees or 0)):
        return {"x": x, "y": y, "width": width, "height": height}
    corners = [(across, down) for across in (0, width) for down in (0, height)]
    xs = [x + across * math.cos(angle) - down / aspect * math.sin(angle) for across, down in corners]
    ys = [y + across * aspect * math.sin(angle) + down * math.cos(angle) for across, down in corners]
    return around(xs, ys)


def converted(boxes: Iterable[Box], size: Size | None, unit: str, wanted: str) -> list[Box]:
    boxes = list(boxes)
    if unit == wanted or not boxes:
        return boxes
    old, new = extent(unit, size), extent(wanted, size)
    if old is None or new is None:
        raise FormatError(f"Boxes in {unit} cannot become {wanted}, since the image's size is not known.")
    axes = {"x": 0, "y": 1, "width": 0, "height": 1}
    digits = 4 if wanted == "pixels" else 10
    return [box | {k: round(box[k] * new[a] / old[a], digits) for k, a in axes.items()} for box in boxes]


def fitted(boxes: Iterable[Box], size: Size | None, item: str, faults: dict[str, list[str]]) -> list[Box]:
    """Boxes in pixels, cut at the image's edge. `faults` gathers the items of each fault."""
    kept = []
    for given in boxes:
        box, overshoot = dict(given), 0.0
        for start, length, side in zip("xy", ("width", "height"), size or (float("inf"),) * 2, strict=True):
            low, high = max(box[start], 0), min(box[start] + box[length], side)
            if (low, high) != (box[start], box[start] + box[length]):
                overshoot = max(overshoot, box[length] - (high - low))
                box[start], box[length] = low, high - low
        if min(given["width"], given["height"]) <= 0:
            faults.setdefault("had no area, and were left out", []).append(item)
        elif min(box["width"], box["height"]) <= 0:
            raise FormatError(
                f"Item {item!r}: the box at x={given['x']:g}, y={given['y']:g} lies outside its image.",
                item=item,
                field="label",
            )
        else:
            kept.append(box)
            if overshoot > 1:
                faults.setdefault("crossed the image's edge, and were cut there", []).append(item)
    return kept


def fault_warnings(faults: dict[str, list[str]]) -> list[str]:
    return [f"Boxes {fault}: {len(items):,}, the first on {items[0]!r}." for fault, items in faults.items()]
