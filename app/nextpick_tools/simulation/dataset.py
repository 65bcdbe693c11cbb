"""Fully labelled data, split into a pool and a test set."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick_engine.pool import Floats, Rows
from nextpick_tools.simulation.errors import SimulationError


@dataclass(frozen=True)
class Dataset:
    inputs: Floats
    """Vectors (items, width), or images (items, height, width, channels) with no value beyond 1."""
    labels: Rows
    """Indexes into `classes`."""
    test_inputs: Floats
    test_labels: Rows
    classes: list[str]
    split: bool = False
    """The file had no test set, so one was taken out of its pool."""
    texts: list[str] | None = None
    """If the inputs are embeddings of texts: the pool's texts, and then the test set's."""
    embedder: str | None = None


def make_dataset(
    inputs: NDArray[Any], labels: NDArray[Any], test_inputs: NDArray[Any], test_labels: NDArray[Any]
) -> Dataset:
    """Check the arrays, number the classes and scale images."""
    pool, test = _checked(inputs, labels, "the pool"), _checked(test_inputs, test_labels, "the test set")
    if pool.shape[1:] != test.shape[1:]:
        raise SimulationError(f"Pool items have shape {pool.shape[1:]}, but test items {test.shape[1:]}.")
    if (labels.dtype.kind in "SU") != (test_labels.dtype.kind in "SU"):
        raise SimulationError("The pool and the test set must both name their classes, or both number them.")
    classes, indexes = np.unique(np.concatenate([labels, test_labels]), return_inverse=True)
    pool_indexes, test_indexes = np.split(indexes.astype(np.int64), [len(labels)])
    if len(np.unique(pool_indexes)) < 2:
        raise SimulationError("The pool must hold at least two classes.")
    if not np.isin(test_indexes, pool_indexes).any():
        raise SimulationError("The pool and the test set have no class in common.")
    if pool.ndim == 4:
        peak = max(pool.max(), -pool.min()) or np.float32(1)
        pool, test = pool / peak, test / peak
    return Dataset(pool, pool_indexes, test, test_indexes, [str(name) for name in classes])


def hold_out(
    inputs: NDArray[Any], labels: NDArray[Any], test_share: float, seed: int, texts: list[str] | None = None
) -> Dataset:
    """Test on that share of each class. Every class keeps an item in the pool."""
    if not 0 < test_share < 1:
        raise SimulationError(f"The test share must be between 0 and 1, not {test_share}.")
    inputs = _checked(inputs, labels, "the file")
    rng = np.random.default_rng(seed)
    held = np.zeros(len(labels), bool)
    _, indexes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    for rows in np.split(np.argsort(indexes, kind="stable"), np.cumsum(sizes)[:-1]):
        held[rng.choice(rows, min(round(test_share * len(rows)), len(rows) - 1), replace=False)] = True
    if not held.any():
        raise SimulationError(
            f"No class has enough items to hold {test_share:.0%} out for testing: "
            f"{len(labels)} items in {len(sizes)} classes."
        )
    dataset = make_dataset(inputs[~held], labels[~held], inputs[held], labels[held])
    in_order = texts and [texts[row] for row in np.argsort(held, kind="stable")]
    return replace(dataset, split=True, texts=in_order)


def _checked(inputs: NDArray[Any], labels: NDArray[Any], where: str) -> Floats:
    if inputs.dtype.kind not in "biuf" or inputs.ndim not in (2, 3, 4) or not inputs.size:
        raise SimulationError(
            f"The items of {where} must be numeric vectors or images, not {inputs.dtype} {inputs.shape}."
        )
    if labels.shape != inputs.shape[:1]:
        raise SimulationError(
            f"Each item needs one label, but {where} has {len(inputs)} items "
            f"and labels of shape {labels.shape}."
        )
    blank = ~np.isfinite(labels) if labels.dtype.kind == "f" else np.char.strip(labels.astype(str)) == ""
    if blank.any():
        raise SimulationError(f"Row {blank.argmax()} of {where} has no label; a simulation needs them all.")
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise SimulationError(f"The labels of {where} are fractions; only classification can be simulated.")
    with np.errstate(over="ignore"):
        values = inputs.astype(np.float32, copy=False)
    finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
    if not finite.all():
        raise SimulationError(f"Row {finite.argmin()} of {where} holds NaN or a number beyond float32.")
    return values[..., None] if values.ndim == 3 else values
