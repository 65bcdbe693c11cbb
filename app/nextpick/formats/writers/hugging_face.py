"""A folder that Hugging Face's `load_dataset` reads: a Parquet file for each split, with its features."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nextpick.formats.boxes import converted
from nextpick.formats.hugging_face import KEY
from nextpick.formats.limits import BATCH_BYTES
from nextpick.formats.objects import in_runs
from nextpick.formats.records import BOX_SIDES
from nextpick.formats.writers.examples import DataSet, Example
from nextpick.formats.writers.files import image_of
from nextpick.images import SIZE_KEYS, image_size
from nextpick.tasks import LabelKind

Feature = tuple[pa.DataType, Any]
"""A column's type in Arrow, and as `datasets` describes it."""

_OWN = ("id", "label", "tokens", "ner_tags", "objects")
_IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()}), {"_type": "Image"}


def _value(dtype: str) -> Feature:
    return pa.type_for_alias(dtype), {"_type": "Value", "dtype": dtype}


def _classes(names: list[str]) -> Feature:
    return pa.int64(), {"_type": "ClassLabel", "names": names}


def _list(inner: Feature) -> Feature:
    return pa.list_(inner[0]), [inner[1]]


def _struct(**fields: Feature) -> Feature:
    return pa.struct({name: f[0] for name, f in fields.items()}), {name: f[1] for name, f in fields.items()}


def write_hugging_face(data_set: DataSet, folder: Path) -> None:
    columns = _data_columns(data_set)
    tags = ["O", *(f"{place}-{name}" for name in data_set.classes for place in "BI")]
    names = tags if data_set.spec.label == "spans" else data_set.classes
    numbers = {name: number for number, name in enumerate(names)}
    features = {"id": _value("string")}
    features |= {_column(key): _IMAGE if kind == "image" else _value(kind) for key, kind in columns.items()}
    if next(data_set.examples()).metadata.get("source") in ("person", "machine") and "source" not in columns:
        features["source"] = _value("string")
    features |= _label_features(data_set.spec.label, _classes(names))
    described = {"info": {"features": {name: feature[1] for name, feature in features.items()}}}
    schema = pa.schema({name: feature[0] for name, feature in features.items()}, {KEY: json.dumps(described)})
    (folder / "data").mkdir()
    for split, examples in data_set.splits().items():
        rows = (_row(example, data_set, columns, numbers) for example in examples)
        with pq.ParquetWriter(folder / "data" / f"{split}.parquet", schema) as writer:
            for run in in_runs(rows, _size):
                writer.write_table(pa.Table.from_pylist(list(run.values()), schema))


def _size(row: dict[str, Any]) -> int:
    return BATCH_BYTES // 32 if row.get("image") else len(str(row))


def _column(key: str) -> str:
    return f"data.{key}" if key in _OWN else key


def _data_columns(data_set: DataSet) -> dict[str, str]:
    """The type that fits all of a column's cells."""
    seen: dict[str, set[type]] = {}
    inline = data_set.originals is not None
    for example in data_set.examples():
        inline |= str(example.data.get("image")).startswith("data:")
        for key, value in example.data.items():
            if value is not None and key not in SIZE_KEYS:
                seen.setdefault(key, set()).add(
                    float if type(value) is int and abs(value) >= 2**63 else type(value)
                )
    fitting: dict[str, set[type]] = {"bool": {bool}, "int64": {int}, "float64": {int, float}}
    kinds = {
        key: next((name for name in fitting if own <= fitting[name]), "string") for key, own in seen.items()
    }
    return kinds | ({"image": "image"} if inline and "image" in kinds else {})


def _label_features(kind: LabelKind, classes: Feature) -> dict[str, Feature]:
    span = _struct(start=_value("int64"), end=_value("int64"), label=_value("string"))
    return {
        "class": {"label": classes},
        "classes": {"label": _list(classes)},
        "number": {"label": _value("float64")},
        "spans": {"label": _list(span), "tokens": _list(_value("string")), "ner_tags": _list(classes)},
        "boxes": {"objects": _struct(bbox=_list(_list(_value("float64"))), category=_list(classes))},
    }[kind]


def _row(
    example: Example, data_set: DataSet, columns: dict[str, str], numbers: dict[str, int]
) -> dict[str, Any]:
    row: dict[str, Any] = {"id": example.id, "source": example.metadata.get("source")}
    label, size = example.label, image_size(example.data)
    for key, kind in columns.items():
        value = example.data.get(key)
        if kind == "image":
            content, _, size = image_of(example, data_set)
            value = content and {"bytes": content, "path": None}
        elif kind == "string" and not isinstance(value, str | None):
            value = json.dumps(value)
        elif kind == "float64" and value is not None:
            value = float(value)
        row[_column(key)] = value
    match data_set.spec.label:
        case "class":
            return row | {"label": numbers[label]}
        case "classes":
            return row | {"label": [numbers[name] for name in label]}
        case "spans":
            tokens, tags = data_set.tagged(example)
            return row | {"label": label, "tokens": tokens, "ner_tags": [numbers[tag] for tag in tags]}
        case "boxes":
            boxes = converted(label, size, data_set.box_unit or "pixels", "pixels")
            sides = [[box[side] for side in BOX_SIDES] for box in boxes]
            return row | {"objects": {"bbox": sides, "category": [numbers[box["label"]] for box in boxes]}}
    return row | {"label": label}
