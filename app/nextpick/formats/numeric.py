"""The numeric fields: their shapes, limits and ranges, whichever file they came from."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.formats.batch import Column
from nextpick.formats.limits import Limits, check_limit
from nextpick.formats.values import invalid, shown

AXES = {
    "embedding": 1,
    "probabilities": 1,
    "score": 0,
    "cost": 0,
    "spread": 0,
    "cell_probabilities": 3,
    "cell_embeddings": 3,
}
"""For the fields of which an item has one."""

SHAPES = {0: "a number", 1: "a list of numbers", 3: "a grid of numbers, height by width by values"}

# A softmax in float32 can overshoot by a rounding error.
ROUNDING = 1e-6


def check_shape(field: str, shape: Sequence[int], limits: Limits, item: str | None = None) -> None:
    """`shape` is that of one item, box or token."""
    if len(shape) == 3:
        check_limit(shape[0] * shape[1], limits.grid_cells, f"cells in {field}", item=item, field=field)
    if field.endswith("probabilities"):
        check_limit(shape[-1], limits.classes, f"classes in {field}", item=item, field=field)
    elif "embedding" in field:
        check_limit(shape[-1], limits.dimensions, f"dimensions in {field}", item=item, field=field)


def checked_column(
    field: str,
    values: NDArray[Any],
    ids: Sequence[str],
    at: Sequence[int] | NDArray[np.int64],
    counts: Sequence[int] | None = None,
) -> Column:
    """Cast `values` to float32, in memory of their own, and check their range."""
    with np.errstate(over="ignore", invalid="ignore"):
        cast = np.array(values, dtype=np.float32, order="C")
    column = Column(np.asarray(at, np.int64), cast, None if counts is None else np.asarray(counts, np.int64))

    def require(good: NDArray[np.bool_], problem: str) -> None:
        if not good.all():
            first = np.unravel_index(good.argmin(), good.shape)
            owners = column.at if column.counts is None else np.repeat(column.at, column.counts)
            raise invalid(ids[owners[first[0]]], field, problem.format(f"{values[first]:g}"))

    require(np.isfinite(cast), "holds {}, which is not a finite 32-bit number")
    if field.endswith("probabilities"):
        require(
            (cast >= 0) & (cast <= 1 + ROUNDING),
            "holds {}, outside [0, 1]. This looks like logits: apply a softmax or sigmoid first",
        )
        np.minimum(cast, 1, out=cast)
    elif field == "cost":
        require(cast > 0, "must be above 0, not {}")
    elif field == "spread":
        require(cast >= 0, "must be 0 or more, not {}")
    elif field == "boxes":
        require((cast > 0) | [True, True, False, False], "need a width and height above 0, not {}")
    return column


def column_from_lists(
    field: str, given: dict[int, Any], ids: Sequence[str], limits: Limits, *, counted: bool = False
) -> Column:
    """`given` has JSON values by position. With `counted`, each is a list of any number of vectors."""
    arrays: list[NDArray[np.float64]] = []
    for position, value in given.items():
        item = ids[position]
        for entry in value if counted else [value]:
            array = _array(entry, 1 if counted else AXES[field], item, field, limits)
            if arrays and array.shape != arrays[0].shape:
                raise mismatch(item, field, array.shape, arrays[0].shape)
            arrays.append(array)
    counts = [len(value) for value in given.values()] if counted else None
    nothing = np.empty((0, 4 if field == "boxes" else 0))
    return checked_column(field, np.array(arrays) if arrays else nothing, ids, list(given), counts)


def mismatch(item: str, field: str, shape: Sequence[int], expected: Sequence[int]) -> Exception:
    found, usual = (" × ".join(map(str, sizes)) for sizes in (shape, expected))
    return invalid(item, field, f"has dimension {found}, but earlier ones have {usual}")


def _array(value: Any, axes: int, item: str, field: str, limits: Limits) -> NDArray[np.float64]:
    level, shape = [value], []
    for _ in range(axes):
        if not all(isinstance(part, list) and part for part in level):
            raise invalid(item, field, f"must be {SHAPES[axes]}, not {shown(value)}")
        if len(set(map(len, level))) > 1:
            raise invalid(item, field, "has rows of different lengths")
        shape.append(len(level[0]))
        level = level[0] if len(level) == 1 else list(chain.from_iterable(level))
    check_shape(field, shape, limits, item)
    # NumPy would take True and "1.5" for numbers.
    if not set(map(type, level)) <= {int, float}:
        stray = next(part for part in level if type(part) not in (int, float))
        raise invalid(item, field, f"holds {shown(stray)}, which is not a number")
    try:
        return np.array(level, dtype=np.float64).reshape(shape)
    except OverflowError:
        raise invalid(item, field, "holds an integer too large for a 32-bit number") from None
