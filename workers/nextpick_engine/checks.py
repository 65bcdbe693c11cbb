"""Refuses a pool whose arrays do not fit together, before a strategy trips over them."""

from dataclasses import replace
from typing import Any

import numpy as np

from nextpick_engine.errors import SelectionError
from nextpick_engine.pool import Pool

_ROW_SETS = ("candidates", "labelled", "pending")
_AXES = {
    "embeddings": ("items", "dimensions"),
    "probabilities": ("items", "classes"),
    "scores": ("items",),
    "costs": ("items",),
    "groups": ("items",),
    "spread": ("items",),
    "cell_probabilities": ("items", "height", "width", "classes"),
    "cell_embeddings": ("items", "height", "width", "dimensions"),
}


def checked(pool: Pool) -> Pool:
    """Rows and labels may be lists. The big arrays may not, since they are read in blocks."""
    pool = replace(pool, **{name: _rows(name, getattr(pool, name)) for name in _ROW_SETS})
    items = 1 + max(int(getattr(pool, name).max(initial=-1)) for name in _ROW_SETS)
    for name, axes in _AXES.items():
        if (array := getattr(pool, name)) is None:
            continue
        if not isinstance(getattr(array, "dtype", None), np.dtype):
            raise SelectionError(
                f"{name} must be a NumPy array, not a {type(array).__name__}. Use np.asarray."
            )
        if array.dtype.kind not in "biuf":
            raise SelectionError(f"{name} must hold numbers, not {array.dtype}.")
        if len(array.shape) != len(axes):
            raise SelectionError(f"{name} must have the shape ({', '.join(axes)}), not {array.shape}.")
        if array.shape[0] < items:
            raise SelectionError(f"{name} has {array.shape[0]:,} rows, but the pool names row {items - 1:,}.")
    return pool if pool.labels is None else replace(pool, labels=_labels(pool))


def _rows(name: str, given: Any) -> Any:
    rows = np.asarray(given)
    if rows.ndim != 1 or (len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0)):
        raise SelectionError(f"{name} must list row numbers from 0. For a mask, use np.flatnonzero.")
    return rows.astype(np.int64, copy=False)


def _labels(pool: Pool) -> Any:
    kind, count = pool.label_kind, len(pool.labelled)
    if kind not in ("class", "classes", "number") or not count:
        return pool.labels
    labels = np.asarray(pool.labels)
    if labels.dtype.kind not in "biuf":
        raise SelectionError(
            "labels must be numbers: for classes, their indexes from 0, as np.unique's return_inverse "
            "gives them. nextpick.Learner takes names."
        )
    if labels.ndim != 1 + (kind == "classes") or len(labels) != count:
        each = "a row of classes" if kind == "classes" else "one entry"
        raise SelectionError(
            f"labels must have {each} for each of {count:,} labelled rows, not {labels.shape}."
        )
    return labels
