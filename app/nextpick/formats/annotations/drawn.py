"""What an annotation file says of one image, and the items that come of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from nextpick.formats.batch import Batch
from nextpick.formats.boxes import DETECTION, Box, converted, fault_warnings, fitted
from nextpick.formats.objects import Record, read_records
from nextpick.formats.source import Source
from nextpick.formats.values import checked_classes
from nextpick.images import SIZE_KEYS, Size


@dataclass(frozen=True)
class Drawn:
    image: str
    """As the file names it."""
    boxes: list[Box] | None
    """None if nobody has looked at the image."""
    size: Size | None = None
    unit: str = "pixels"


@dataclass(frozen=True)
class Annotations:
    images: list[Drawn]
    classes: list[str]
    warnings: list[str]


def upright(drawn: Drawn, orientation: int) -> Drawn:
    """For boxes on the stored frame of a photograph that its EXIF orientation, 5 to 8, lays on its side."""
    assert drawn.size is not None
    width, height = drawn.size

    def turned(box: Box) -> Box:
        x = height - box["y"] - box["height"] if orientation in (6, 7) else box["y"]
        y = width - box["x"] - box["width"] if orientation in (7, 8) else box["x"]
        return box | {"x": x, "y": y, "width": box["height"], "height": box["width"]}

    return replace(drawn, boxes=drawn.boxes and list(map(turned, drawn.boxes)), size=(height, width))


def annotated_batches(
    items: Sequence[tuple[Record, Drawn | None]], found: Annotations, source: Source
) -> Iterator[Batch]:
    records = []
    faults: dict[str, list[str]] = {}
    for record, drawn in items:
        if drawn and drawn.size:
            record["data"] = dict(zip(SIZE_KEYS, drawn.size, strict=True))
        if drawn and drawn.boxes is not None:
            boxes = converted(drawn.boxes, drawn.size, drawn.unit, "pixels")
            record["label"] = fitted(boxes, drawn.size, record["id"], faults)
        records.append(record)
    classes = checked_classes(list(dict.fromkeys(found.classes)), source.limits)
    warnings = found.warnings + fault_warnings(faults)
    yield from read_records(records, source, settings=DETECTION, label_classes=classes, warnings=warnings)
