"""COCO, YOLO and Pascal VOC."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from nextpick.formats.batch import FormatError
from nextpick.formats.boxes import Box, converted
from nextpick.formats.records import BOX_SIDES
from nextpick.formats.writers.examples import DataSet, Example
from nextpick.formats.writers.files import Names, as_jpeg, image_of, put
from nextpick.images import Size


class _Image(NamedTuple):
    name: Path
    size: Size
    boxes: list[Box]
    """In pixels."""


def _images(
    data_set: DataSet, examples: Iterable[Example], names: Names, folder: Path, *, jpeg: bool = False
) -> Iterator[_Image]:
    """Writes each image to the folder."""
    assert data_set.box_unit is not None
    for example in examples:
        content, suffix, size = image_of(example, data_set)
        if size is None:
            raise FormatError(
                f"The size of image {example.id!r} is not known. Give its folder with --images, or send "
                "data.image_width and data.image_height.",
                item=example.id,
            )
        if jpeg:
            content, suffix = as_jpeg(content), ".jpg"
        name = Path(names.stem(example) + suffix)
        put(folder / name, content)
        yield _Image(name, size, converted(example.label, size, data_set.box_unit, "pixels"))


def write_coco(data_set: DataSet, folder: Path) -> None:
    names, ids = Names(), {name: number for number, name in enumerate(data_set.classes, 1)}
    for split, examples in data_set.splits().items():
        images: list[dict[str, Any]] = []
        boxes: list[dict[str, Any]] = []
        for number, image in enumerate(_images(data_set, examples, names, folder / "images" / split), 1):
            width, height = image.size
            images.append({"id": number, "file_name": str(image.name), "width": width, "height": height})
            for box in image.boxes:
                place = {"bbox": [box[side] for side in BOX_SIDES], "area": box["width"] * box["height"]}
                owners = {"image_id": number, "category_id": ids[box["label"]]}
                boxes.append({"id": len(boxes) + 1, **owners, **place, "iscrowd": 0})
        categories = [{"id": number, "name": name} for name, number in ids.items()]
        document = {"info": {}, "images": images, "annotations": boxes, "categories": categories}
        put(folder / "annotations" / f"instances_{split}.json", json.dumps(document))


def write_yolo(data_set: DataSet, folder: Path) -> None:
    import yaml

    names, numbers = Names(), {name: number for number, name in enumerate(data_set.classes)}
    splits = data_set.splits()
    for split, examples in splits.items():
        for image in _images(data_set, examples, names, folder / "images" / split):
            lines = []
            for box in converted(image.boxes, image.size, "pixels", "fraction"):
                x, y, width, height = (box[side] for side in BOX_SIDES)
                sides = (f"{side:.10f}" for side in (x + width / 2, y + height / 2, width, height))
                lines.append(f"{numbers[box['label']]} {' '.join(sides)}\n")
            put(folder / "labels" / split / image.name.with_suffix(".txt"), "".join(lines))
    # Trainers insist on `val`, and choose their best epoch by it, which must not be done on the holdout.
    places = {"val": "images/train"} | {split: f"images/{split}" for split in splits}
    put(folder / "data.yaml", yaml.safe_dump(places | {"names": dict(enumerate(data_set.classes))}))


def write_voc(data_set: DataSet, folder: Path) -> None:
    """Trainers split the lists of names at spaces, and open each as NAME.jpg."""
    names = Names(one_word=True)
    for split, examples in data_set.splits().items():
        stems = []
        for image in _images(data_set, examples, names, folder / "JPEGImages", jpeg=True):
            size = {"width": image.size[0], "height": image.size[1], "depth": 3}
            root = _element("annotation", {"folder": "JPEGImages", "filename": image.name, "size": size})
            for box in image.boxes:
                flags = {"pose": "Unspecified", "truncated": 0, "difficult": 0}
                root.append(_element("object", {"name": box["label"], **flags, "bndbox": _corners(box)}))
            ElementTree.indent(root)
            put(folder / "Annotations" / image.name.with_suffix(".xml"), ElementTree.tostring(root))
            stems.append(f"{image.name.stem}\n")
        put(folder / "ImageSets" / "Main" / f"{split}.txt", "".join(stems))


def _corners(box: Box) -> dict[str, int]:
    """VOC names the first and the last pixel, counted from 1."""
    left, top = round(box["x"]), round(box["y"])
    right, bottom = round(box["x"] + box["width"]), round(box["y"] + box["height"])
    return {"xmin": left + 1, "ymin": top + 1, "xmax": max(right, left + 1), "ymax": max(bottom, top + 1)}


def _element(tag: str, content: Any) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(content, dict):
        element.extend([_element(*child) for child in content.items()])
    else:
        # XML cannot hold these, not even escaped.
        element.text = re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", str(content))
    return element
