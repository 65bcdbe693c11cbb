"""A detector's results in the COCO format, as one item an image."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.json_files import load_json
from nextpick.formats.limits import Limits, check_limit, items_per_batch
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.records import BOX_SIDES, batch_from_records
from nextpick.formats.values import checked_classes, checked_name, invalid, shown

Entry = dict[str, Any]


def read_coco(path: Path, options: ReadOptions, limits: Limits) -> Iterator[Batch]:
    results = _entries(load_json(path, options, limits), "A COCO result file")
    if options.coco_annotations is None:
        images: dict[str, Entry] = {}
        names = {_name(result, "category_id", index, limits) for index, result in enumerate(results)}
        categories = {name: name for name in names}
    else:
        images, categories = _annotations(Path(options.coco_annotations), options, limits)
    # Sorting by length first puts decimal ids in the order of their numbers.
    order = sorted(categories, key=lambda name: (len(name), name))
    classes = checked_classes([categories[name] for name in order], limits)
    columns = {name: column for column, name in enumerate(order)}
    found: dict[str, list[Entry]] = {image: [] for image in images}
    for index, result in enumerate(results):
        image, category = (_name(result, field, index, limits) for field in ("image_id", "category_id"))
        if options.coco_annotations is not None and image not in images:
            raise invalid(image, "image_id", "is not in the annotation file")
        if category not in columns:
            raise invalid(image, "category_id", f"{shown(category)} is not in the annotation file")
        found.setdefault(image, []).append(result)
        check_limit(len(found[image]), limits.boxes, "boxes", item=image, field="boxes")
    check_limit(4 * len(results) * len(classes), limits.decompressed_bytes, "bytes of box probabilities")
    ids = list(found)
    step = items_per_batch(16 * max(map(len, found.values()), default=0) * (len(classes) + len(BOX_SIDES)))
    for start in range(0, len(ids), step):
        records = [
            {"id": image, "boxes": [_box(result, image, columns) for result in found[image]]}
            | images.get(image, {})
            for image in ids[start : start + step]
        ]
        yield replace(batch_from_records(records, limits), classes=classes)


def _entries(value: Any, what: str) -> list[Entry]:
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise FormatError(f"{what} must hold a list of objects, not {shown(value)}.", code="invalid_file")
    return value


def _name(entry: Entry, field: str, index: int, limits: Limits) -> str:
    return checked_name(entry.get(field), f"the {field} at index {index}", field, limits)


def _annotations(path: Path, options: ReadOptions, limits: Limits) -> tuple[dict[str, Entry], dict[str, str]]:
    """Each image's fields and each category's name, by id."""
    document = load_json(path, options, limits)
    images, categories = (
        _entries(document.get(key) if isinstance(document, dict) else None, f"{key!r} in the annotation file")
        for key in ("images", "categories")
    )
    return (
        {
            _name(image, "id", index, limits): {
                "image": image.get("file_name"),
                "metadata": {key: image[key] for key in ("width", "height") if key in image} or None,
            }
            for index, image in enumerate(images)
        },
        {
            _name(category, "id", index, limits): _name(category, "name", index, limits)
            for index, category in enumerate(categories)
        },
    )


def _box(result: Entry, image: str, columns: dict[str, int]) -> Entry:
    sides = result.get("bbox")
    if not isinstance(sides, list) or len(sides) != len(BOX_SIDES):
        raise invalid(image, "bbox", f"must be [x, y, width, height], not {shown(sides)}")
    probabilities = result.get("scores")
    if probabilities is None:
        probabilities = _from_score(
            result.get("score"), columns[str(result["category_id"])], len(columns), image
        )
    elif not isinstance(probabilities, list) or len(probabilities) != len(columns):
        raise invalid(
            image,
            "scores",
            f"must have a number for each of the {len(columns)} categories. If some are never predicted, "
            f"give the annotation file with {option('coco_annotations')}",
        )
    box = dict(zip(BOX_SIDES, sides, strict=True))
    return box | {"probabilities": probabilities, "embedding": result.get("embedding")}


def _from_score(score: Any, column: int, classes: int, image: str) -> list[float]:
    """The rest of the probability is the background's, which has no column."""
    if type(score) not in (int, float) or not 0 <= score <= 1:
        raise invalid(image, "score", f"must be a number within [0, 1], not {shown(score)}")
    probabilities = [0.0] * classes
    probabilities[column] = score
    return probabilities
