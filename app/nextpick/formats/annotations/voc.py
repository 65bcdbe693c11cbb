"""Pascal VOC: an XML file for each image."""

from pathlib import Path
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from nextpick.formats.annotations.drawn import Drawn
from nextpick.formats.batch import invalid_file
from nextpick.formats.boxes import Box
from nextpick.formats.limits import check_limit
from nextpick.formats.source import Source, first_bytes


def is_voc(path: Path) -> bool:
    start = first_bytes(path, 1024).replace(b"\0", b"")
    return b"<annotation>" in start or b"<annotation " in start


def read_voc_file(source: Source) -> Drawn:
    with source.unpacked() as plain:
        check_limit(plain.stat().st_size, source.limits.item_bytes, f"bytes in {source.path.name}")
        content = plain.read_bytes()
    try:
        root = ElementTree.fromstring(content)
        size = [round(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height")]
        # A person's `part`s have boxes too, which are no objects.
        boxes = [_box(entry) for entry in root.findall("object")]
    except (ElementTree.ParseError, DefusedXmlException, ValueError) as error:
        raise invalid_file(f"{source.path.name} is not a VOC file: {error}.") from None
    return Drawn((root.findtext("filename") or "").strip(), boxes, (size[0], size[1]) if all(size) else None)


def _box(entry: Any) -> Box:
    texts = [
        entry.findtext(tag) for tag in ("name", "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")
    ]
    if not all(texts):
        raise ValueError("an object lacks its name or a side of its bndbox")
    left, top, right, bottom = map(float, texts[1:])
    # The corners are pixels of the box, counted from 1.
    sides = {
        "x": min(left, right) - 1,
        "y": min(top, bottom) - 1,
        "width": abs(right - left) + 1,
        "height": abs(bottom - top) + 1,
    }
    return sides | {"label": texts[0].strip()}
