"""A COCO annotation file."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from nextpick.formats.annotations.drawn import Annotations, Drawn, annotated_batches
from nextpick.formats.batch import Batch, invalid_file
from nextpick.formats.boxes import Box
from nextpick.formats.limits import Limits
from nextpick.formats.options import option
from nextpick.formats.records import BOX_SIDES
from nextpick.formats.source import Source
from nextpick.formats.values import checked_name, invalid, shown

Entry = dict[str, Any]


def is_annotation_file(document: Any) -> bool:
    return isinstance(document, dict) and document.keys() >= {"images", "categories"}


def entries(value: Any, what: str) -> list[Entry]:
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise invalid_file(f"{what} must hold a list of objects, not {shown(value)[:80]}.")
    return value


def name_in(entry: Entry, field: str, index: int, limits: Limits) -> str:
    # A detector's classes often come out of a tensor of floats.
    name = int(value) if isinstance(value := entry.get(field), float) and value.is_integer() else value
    return checked_name(name, f"the {field} at index {index}", field, limits)


def by_id(document: Any, key: str, limits: Limits) -> dict[str, Entry]:
    """The file's `images` or `categories`."""
    listed = entries(
        document.get(key) if isinstance(document, dict) else None, f"{key!r} in the annotation file"
    )
    found = {name_in(entry, "id", index, limits): entry for index, entry in enumerate(listed)}
    if len(found) < len(listed):
        raise invalid_file(f"Two of the annotation file's {key} have the same id.")
    return found


def category_names(document: Any, limits: Limits) -> dict[str, str]:
    categories = by_id(document, "categories", limits)
    return {
        key: name_in(entry, "name", index, limits) for index, (key, entry) in enumerate(categories.items())
    }


def parent_categories(document: Any, limits: Limits) -> set[str]:
    """The ids of those that only group others, as the first does in Roboflow's files."""
    categories = by_id(document, "categories", limits)
    groups = Counter(str(entry.get("supercategory")) for entry in categories.values())
    used = {
        str(entry.get("category_id")) for entry in entries(document.get("annotations", []), "'annotations'")
    }
    return {
        key
        for key, entry in categories.items()
        if key not in used
        and groups[str(entry.get("name"))] > (entry.get("supercategory") == entry.get("name"))
    }


def sides_of(entry: Entry, image: str) -> Box:
    sides = entry.get("bbox")
    if not isinstance(sides, list) or [type(side) in (int, float) for side in sides] != [True] * 4:
        raise invalid(image, "bbox", f"must be [x, y, width, height], not {shown(sides)}")
    return dict(zip(BOX_SIDES, sides, strict=True))


def coco_annotations(document: Any, source: Source) -> Annotations:
    limits = source.limits
    images, names = by_id(document, "images", limits), category_names(document, limits)
    files = {key: name_in(image, "file_name", at, limits) for at, (key, image) in enumerate(images.items())}
    given = entries(document.get("annotations", []), "'annotations'")
    boxes: dict[str, list[Box]] = {key: [] for key in images}
    for index, entry in enumerate(given):
        image, category = (name_in(entry, field, index, limits) for field in ("image_id", "category_id"))
        if image not in images:
            raise invalid(image, "image_id", "is not among the file's images")
        if category not in names:
            raise invalid(
                files[image], "category_id", f"{shown(category)} is not among the file's categories"
            )
        if all(entry.get(flag) in (None, 0, "0", "") for flag in ("iscrowd", "ignore")):
            boxes[image].append(sides_of(entry, files[image]) | {"label": names[category]})
    warnings = []
    if crowds := len(given) - sum(map(len, boxes.values())):
        warnings.append(f"Regions that are marked as a crowd or to be ignored were left out: {crowds:,}.")
    if given and not source.options.unlabelled and (empty := sum(not own for own in boxes.values())):
        warnings.append(
            f"Images with no box count as labelled and empty: {empty:,}. "
            f"If nobody has looked at them, set {option('unlabelled')} to []."
        )
    drawn = []
    for key, entry in images.items():
        size = int(entry.get("width") or 0), int(entry.get("height") or 0)
        drawn.append(Drawn(files[key], boxes[key] if given else None, size if all(size) else None))
    parents = parent_categories(document, limits)
    return Annotations(drawn, [name for key, name in names.items() if key not in parents], warnings)


def read_annotation_file(document: Any, source: Source) -> Iterator[Batch]:
    """Without its folder, each image is known by its `file_name`."""
    found = coco_annotations(document, source)
    items = [({"id": drawn.image, "image": drawn.image}, drawn) for drawn in found.images]
    return annotated_batches(items, found, source)
