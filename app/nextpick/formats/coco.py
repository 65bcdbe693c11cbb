"""A detector's results in the COCO format, as one item an image."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from nextpick.formats.annotations.coco import (
    Entry,
    by_id,
    category_names,
    entries,
    is_annotation_file,
    name_in,
    parent_categories,
    read_annotation_file,
    sides_of,
)
from nextpick.formats.annotations.folder import ImageIndex, read_folder
from nextpick.formats.batch import Batch
from nextpick.formats.limits import DEFAULT_LIMITS, Limits, check_limit, items_per_batch
from nextpick.formats.objects import dropped_note, is_useless
from nextpick.formats.options import ReadOptions, option
from nextpick.formats.records import BOX_SIDES, batch_from_records
from nextpick.formats.text import load_json
from nextpick.formats.values import checked_classes, invalid, shown


def read_coco(path: Path, options: ReadOptions, limits: Limits) -> Iterator[Batch]:
    if path.is_dir():
        return read_folder("coco", path, options, limits)
    if is_annotation_file(document := load_json(path, options, limits)):
        return read_annotation_file(document, options, limits)
    return _read_results(entries(document, "A COCO result file"), options, limits)


def _read_results(results: list[Entry], options: ReadOptions, limits: Limits) -> Iterator[Batch]:
    if options.coco_annotations is None:
        images: dict[str, Entry] = {}
        names = {name_in(result, "category_id", index, limits) for index, result in enumerate(results)}
        categories = {name: name for name in names}
    else:
        document = load_json(Path(options.coco_annotations), options, limits)
        images, categories = by_id(document, "images", limits), category_names(document, limits)
        # Where `scores` has a number for each category, a parent has one too.
        if not any(len(result.get("scores") or ()) == len(categories) for result in results):
            predicted = {name_in(result, "category_id", at, limits) for at, result in enumerate(results)}
            for key in parent_categories(document, limits) - predicted:
                del categories[key]
    # Sorting by length first puts decimal ids in the order of their numbers.
    order = sorted(categories, key=lambda name: (len(name), name))
    classes = checked_classes([categories[name] for name in order], limits)
    columns = {name: column for column, name in enumerate(order)}
    found: dict[str, list[Entry]] = {image: [] for image in images}
    files = {image["file_name"]: key for key, image in images.items() if "file_name" in image}
    by_name, dropped = ImageIndex(list(files)), []
    for index, result in enumerate(results):
        image, category = (name_in(result, field, index, limits) for field in ("image_id", "category_id"))
        # Some detectors number the images in their own way, or give a file's stem as its id.
        if files and (name := result.get("file_name") or (image not in images and f"{image}.jpg")):
            if (known := name if name in files else by_name.find(name)) is None:
                field = "file_name" if "file_name" in result else "image_id"
                raise invalid(image, field, f"{shown(result[field])} is not in the annotation file")
            image = files[known]
        if options.coco_annotations is None:
            images.setdefault(image, {"file_name": result.get("file_name")})
        elif image not in images:
            raise invalid(image, "image_id", "is not in the annotation file")
        if category not in columns:
            raise invalid(image, "category_id", f"{shown(category)} is not in the annotation file")
        own = found.setdefault(image, [])
        if is_useless(sides_of(result, image)):
            dropped.append(image)
        else:
            own.append(result)
        check_limit(len(own), limits.boxes, "boxes", item=image, field="boxes")
    check_limit(4 * len(results) * len(classes), limits.decompressed_bytes, "bytes of box probabilities")
    ids = list(found)
    step = items_per_batch(16 * max(map(len, found.values()), default=0) * (len(classes) + len(BOX_SIDES)))
    for start in range(0, len(ids), step):
        records = [
            {
                "id": image,
                "boxes": [_box(result, image, columns) for result in found[image]],
                "image": images[image].get("file_name"),
                "metadata": {k: v for k, v in images[image].items() if k in ("width", "height")} or None,
            }
            for image in ids[start : start + step]
        ]
        warnings = [dropped_note(dropped)] if dropped else []
        yield replace(batch_from_records(records, limits), classes=classes, warnings=warnings)


def _box(result: Entry, image: str, columns: dict[str, int]) -> Entry:
    probabilities = result.get("scores")
    if probabilities is None:
        probabilities = _from_score(
            result.get("score"),
            columns[name_in(result, "category_id", 0, DEFAULT_LIMITS)],
            len(columns),
            image,
        )
    elif not isinstance(probabilities, list) or len(probabilities) != len(columns):
        raise invalid(
            image,
            "scores",
            f"must have a number for each of the {len(columns)} categories. If some are never predicted, "
            f"give the annotation file with {option('coco_annotations')}",
        )
    return sides_of(result, image) | {"probabilities": probabilities, "embedding": result.get("embedding")}


def _from_score(score: Any, column: int, classes: int, image: str) -> list[float]:
    """The rest of the probability is the background's, which has no column."""
    if type(score) not in (int, float) or not 0 <= score <= 1:
        raise invalid(image, "score", f"must be a number within [0, 1], not {shown(score)}")
    probabilities = [0.0] * classes
    probabilities[column] = score
    return probabilities
