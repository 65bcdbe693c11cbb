"""What Hugging Face `datasets` keeps in an Arrow schema: the names of classes, and images."""

from typing import Any

import pyarrow as pa

from nextpick.formats.arrow_values import schema_note
from nextpick.formats.batch import FormatError
from nextpick.formats.limits import Limits
from nextpick.formats.values import checked_classes, invalid, shown
from nextpick.images import image_data

KEY = "huggingface"


def class_names(schema: pa.Schema, column: str, limits: Limits) -> list[str] | None:
    """The classes that the schema declares for a column of class numbers, or of lists of them."""
    feature = (schema_note(schema, KEY, limits) or {}).get("info", {}).get("features", {}).get(column)
    if isinstance(feature, list) and feature:
        feature = feature[0]
    feature = feature.get("feature", feature) if isinstance(feature, dict) else {}
    return checked_classes(feature["names"], limits) if feature.get("_type") == "ClassLabel" else None


def named(names: list[str], label: Any, item: str) -> Any:
    """-1 stands for no label."""
    if isinstance(label, list):
        found = [named(names, each, item) for each in label]
        return None if None in found else found
    if type(label) is not int:
        return label
    if label >= len(names):
        raise invalid(item, "label", f"is {label}, but the file names only {len(names)} classes")
    return names[label] if label >= 0 else None


def holds_images(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind)) and {field.name for field in kind} == {"bytes", "path"}


def images(array: pa.Array, name: str) -> dict[int, dict[str, Any]]:
    """Each image as an item's `data`, by position."""
    found = {}
    for position, cell in enumerate(array.to_pylist()):
        content, path = (cell["bytes"], cell["path"]) if isinstance(cell, dict) else (cell, None)
        if not isinstance(content, bytes | None):
            raise FormatError(f"The column {shown(name)} holds no images' bytes.", field=name)
        if content or path:
            found[position] = image_data(content) if content else {"image": path}
    return found
