"""A detector's results in the COCO format, as one item an image."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from nextpick.batching import batched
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
from nextpick.formats.limits import check_limit, items_per_batch
from nextpick.formats.objects import dropped_note, is_useless
from nextpick.formats.options import option
from nextpick.formats.records import BOX_SIDES, batch_from_records
from nextpick.formats.source import Source
from nextpick.formats.values import checked_classes, invalid, shown


def read_coco(source: Source) -> Iterator[Batch]:
    if source.path.is_dir():
        return read_folder("coco", source)
    if is_annotation_file(document := source.json()):
        return read_annotation_file(document, source)
    return _read_results(entries(document, "A COCO result file"), source)


def _read_results(results: list[Entry], source: Source) -> Iterator[Batch]:
    options, limits = source.options, source.limits
    predicted = [name_in(result, "category_id", index, limits) for index, result in enumerate(results)]
    if options.coco_annotations is None:
        images: dict[str, Entry] = {}
        categories = {name: name for name in predicted}
    else:
        document = source.at(Path(options.coco_annotations)).json()
        images, categories = by_id(document, "images", limits), category_names(document, limits)
        # Where `scores` has a number for each category, a parent has one too.
        if not any(len(result.get("scores") or ()) == len(categories) for result in results):
            for key in parent_categories(document, limits).difference(predicted):
                del categories[key]
    # Sorting by length first puts decimal ids in the order of their numbers.
    order = sorted(categories, key=lambda name: (len(name), name))
    classes = checked_classes([categories[name] for name in order], limits)
    columns = {name: column for column, name in enumerate(order)}
    found: dict[str, list[tuple[Entry, int]]] = {image: [] for image in images}
    files = {image["file_name"]: key for key, image in images.items() if "file_name" in image}
    by_name, dropped = ImageIndex(list(files)), []
    for index, (result, category) in enumerate(zip(results, predicted, strict=True)):
        image = name_in(result, "image_id", index, limits)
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
            own.append((result, columns[category]))
        check_limit(len(own), limits.boxes, "boxes", item=image, field="boxes")
    check_limit(4 * len(results) * len(classes), limits.decompressed_bytes, "bytes of box probabilities")
    step = items_per_batch(16 * max(map(len, found.values()), default=0) * (len(classes) + len(BOX_SIDES)))
    for ids in batched(found, step):
        records = [
            {
                "id": image,
                "boxes": [_box(result, image, column, len(classes)) for result, column in found[image]],
                "image": images[image].get("file_name"),
                "metadata": {k: v for k, v in images[image].items() if k in ("width", "height")} or None,
            }
            for image in ids
        ]
        warnings = [dropped_note(dropped)] if dropped else []
        yield replace(batch_from_records(records, limits), classes=classes, warnings=warnings)


def _box(result: Entry, image: str, column: int, classes: int) -> Entry:
    probabilities = result.get("scores")
    score: Any = result.get("score")
    if probabilities is None:
        if type(score) not in (int, float) or not 0 <= score <= 1:
            raise invalid(image, "score", f"must be a number within [0, 1], not {shown(score)}")
        # The rest of the probability is the background's, which has no column.
        probabilities = [0.0] * classes
        probabilities[column] = score
    elif not isinstance(probabilities, list) or len(probabilities) != classes:
        raise invalid(
            image,
            "scores",
            f"must have a number for each of the {classes} categories. If some are never predicted, "
            f"give the annotation file with {option('coco_annotations')}",
        )
    return sides_of(result, image) | {"probabilities": probabilities, "embedding": result.get("embedding")}
