"""YOLO: a text file for each image, with a class's number, a centre and a size as fractions on each line."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nextpick.formats.annotations.drawn import Drawn
from nextpick.formats.batch import ambiguous_file, invalid_file
from nextpick.formats.boxes import around
from nextpick.formats.source import Source, first_bytes, suffix_of
from nextpick.formats.values import shown

_START = re.compile(r"\s*\d+(\.0+)?([ \t]+[-\d.,eE]+){4}")
_YAML = (".yaml", ".yml")


@dataclass(frozen=True)
class Legend:
    names: dict[int, str] | None = None
    keypoints: bool = False
    """Whether key points follow each box. They would pass for a polygon."""


def is_yolo(path: Path) -> bool:
    return bool(_START.match(first_bytes(path, 200).decode("utf-8-sig", "replace")))


def find_legends(files: Iterable[Path], source: Source) -> dict[Path, Legend]:
    """Each folder's class names, since each folder may number the classes in its own way."""
    legends: dict[Path, Legend] = {}
    for path in sorted(files, key=lambda path: suffix_of(path.name) not in _YAML):
        if (suffix := suffix_of(path.name)) in _YAML:
            document = source.at(path).yaml()
            names = document.get("names") if isinstance(document, dict) else None
            if isinstance(names, list | dict):
                pairs = enumerate(names) if isinstance(names, list) else names.items()
                numbered = dict(sorted((int(n), str(name)) for n, name in pairs))
                legends.setdefault(path.parent, Legend(numbered, "kpt_shape" in document))
        elif path.name.removesuffix(".gz") == "classes.txt" or suffix in (".names", ".labels"):
            lines = filter(None, map(str.strip, source.at(path).lines()))
            above = next((legends[folder] for folder in path.parents if folder in legends), Legend())
            legends.setdefault(path.parent, Legend(dict(enumerate(lines)), above.keypoints))
    return legends


def legend_of(path: Path, legends: dict[Path, Legend]) -> Legend:
    """The one in the file's folder or the nearest above, or else the nearest beside these."""
    for folder in path.parents:
        if folder in legends:
            return legends[folder]
        near = [legend for place, legend in legends.items() if place.is_relative_to(folder)]
        if near and all(legend == near[0] for legend in near) and legends.keys().isdisjoint(folder.parents):
            return near[0]
    if legends:
        raise ambiguous_file(
            f"The lists of classes differ, and none is beside {path} or above it. Put its own there."
        )
    return Legend()


def read_yolo_file(source: Source, legend: Legend) -> Drawn:
    boxes, names, name = [], legend.names, source.path.name
    for number, line in enumerate(source.lines(), 1):
        if not line.strip():
            continue
        try:
            index, *values = map(float, line.split())
            sides = _sides(values[:4] if legend.keypoints else values)
            if not index.is_integer() or (names is not None and index not in names):
                raise ValueError(f"there is no class {index:g}")
        except ValueError as error:
            raise invalid_file(f"{name}, line {number}, {shown(line.strip())}: {error}.") from None
        boxes.append(sides | {"label": names[int(index)] if names else str(int(index))})
    return Drawn("", boxes, unit="fraction")


def _sides(values: list[float]) -> dict[str, float]:
    if len(values) < 4 or len(values) % 2:
        raise ValueError("a label has a box's four numbers or a polygon's points, and no confidence")
    if not all(-0.5 <= value <= 1.5 for value in values):
        raise ValueError("the numbers must be fractions of the image")
    if len(values) == 4:
        x, y, width, height = values
        return {"x": x - width / 2, "y": y - height / 2, "width": width, "height": height}
    return around(values[::2], values[1::2])
