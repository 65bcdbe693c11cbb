"""A caller's arrays as batches. The service checks the values."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from nextpick.client.errors import BadArgument
from nextpick.formats.batch import Batch, Column
from nextpick.formats.limits import DEFAULT_LIMITS, items_per_batch
from nextpick.formats.npz import ARRAY_NAMES, LAYOUTS
from nextpick.formats.numeric import AXES
from nextpick.formats.values import checked_ids, checked_label


def array_batches(ids: Any, numbers: Mapping[str, Any], lists: Mapping[str, Any]) -> Iterator[Batch]:
    """`numbers` is by an item's field, and `lists` has any of `labels`, `data` and `metadata`."""
    names = _listed(ids, "ids")
    numbers = {field: _numbers(values, field) for field, values in numbers.items()}
    lists = {name: _listed(values, name) for name, values in lists.items()}
    for field, values in {**numbers, **lists}.items():
        if len(values) != len(names):
            name = ARRAY_NAMES.get(field, field)
            raise BadArgument(f"There are {len(names):,} ids, but {name} has {len(values):,} rows.")
    step = items_per_batch(sum(4 * math.prod(array.shape[1:]) for array in numbers.values()))
    for start in range(0, len(names), step):
        rows = slice(start, start + step)
        own = checked_ids(names[rows], range(len(names))[rows], "index", DEFAULT_LIMITS)
        with np.errstate(over="ignore"):
            columns = {
                field: Column(np.arange(len(own)), np.asarray(array[rows], np.float32))
                for field, array in numbers.items()
            }
        some = {name: values[rows] for name, values in lists.items()}
        if "labels" in some:
            given = zip(some["labels"], own, strict=True)
            some["labels"] = [checked_label(label, item, DEFAULT_LIMITS) for label, item in given]
        yield Batch(own, columns, some.get("labels"), some.get("data"), some.get("metadata"))


def _listed(values: Any, name: str) -> list[Any]:
    if isinstance(values, str | Mapping):
        raise BadArgument(f"{name} must be a list with one entry for each item.")
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def _numbers(values: Any, field: str) -> Any:
    """The array keeps its type, so that a memory map stays on disk."""
    wanted = f"{ARRAY_NAMES[field]} must be numbers in the shape {LAYOUTS[AXES[field]]}"
    try:
        array = np.asarray(values)
    except ValueError:
        raise BadArgument(f"{wanted}, but its rows differ in length.") from None
    if array.dtype.kind not in "fiu" or array.ndim != AXES[field] + 1 or 0 in array.shape[1:]:
        raise BadArgument(f"{wanted}, not {array.dtype} in the shape {array.shape}.")
    return array
