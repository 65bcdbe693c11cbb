"""A user's file as a data set."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.formats.batch import Batch
from nextpick.formats.options import DEFAULT_OPTIONS, ReadOptions
from nextpick.formats.read import format_of, read_file
from nextpick.simulation.dataset import Dataset, hold_out, make_dataset
from nextpick.simulation.errors import SimulationError

Arrays = tuple[NDArray[Any], NDArray[Any]]
"""Inputs and labels."""


def load_dataset(
    path: Path,
    format: str | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    test_share: float = 0.25,
    seed: int = 0,
) -> Dataset:
    """The file's own test set if it has one, and otherwise a share of each class."""
    format = format or format_of(path)
    pool, test = _read_npz(path, options) if format == "npz" else (_read_table(path, format, options), None)
    return make_dataset(*pool, *test) if test else hold_out(*pool, test_share, seed)


def _read_npz(path: Path, options: ReadOptions) -> tuple[Arrays, Arrays | None]:
    """Not through `read_file`, which knows neither images nor a test set."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            names = archive.files
            pixels = "images" in names and "embeddings" not in names
            wanted = [
                options.embedding_column or ("images" if pixels else "embeddings"),
                options.label_column or "labels",
            ]
            if any(f"test_{name}" in names for name in wanted):
                wanted += [f"test_{name}" for name in wanted]
            arrays = {name: np.asarray(archive[name]) for name in wanted if name in names}
    # Given corrupt bytes, zipfile and NumPy raise nearly every kind of exception.
    except Exception as error:
        raise SimulationError(f"Cannot read {path} as an NPZ of numbers and strings: {error}") from error
    if missing := [name for name in wanted if name not in arrays]:
        raise SimulationError(
            f"{path} has no array {missing[0]!r}, only {', '.join(names) or 'none'}. It needs labels and "
            "either embeddings or images, and may have the same two again with test_ in front."
        )
    inputs, labels, *test = (arrays[name] for name in wanted)
    return (inputs, labels), ((test[0], test[1]) if test else None)


def _read_table(path: Path, format: str, options: ReadOptions) -> Arrays:
    inputs, labels = [], []
    for batch in read_file(path, format, replace(options, number_rows=True, allow_extra=True)):
        labels += _labels(batch)
        inputs.append(_vectors(batch))
    if not inputs:
        raise SimulationError(f"{path} holds no items.")
    if len(widths := {block.shape[1] for block in inputs}) > 1:
        raise SimulationError(f"The embeddings differ in length: {sorted(widths)}.")
    return np.concatenate(inputs), np.array(labels)


def _labels(batch: Batch) -> list[str]:
    if batch.labels is None:
        raise SimulationError("The file has no labels. Name their column with --label-column.")
    for item, label in zip(batch.ids, batch.labels, strict=True):
        if label is None:
            raise SimulationError(f"Item {item!r} has no label; a simulation needs them all.")
        if isinstance(label, list | dict) or (isinstance(label, float) and not label.is_integer()):
            raise SimulationError(
                f"The label of item {item!r} is no class; only classification can be simulated."
            )
    return [str(int(label) if isinstance(label, float) else label) for label in batch.labels]


def _vectors(batch: Batch) -> NDArray[Any]:
    if embeddings := batch.columns.get("embedding"):
        lacking = np.setdiff1d(np.arange(len(batch.ids)), embeddings.at)
        if len(lacking):
            raise SimulationError(f"Item {batch.ids[lacking[0]]!r} has no embedding.")
        return embeddings.values
    if features := batch.features:
        # An empty cell becomes its column's mean.
        return np.nan_to_num((features.values - features.mean) / features.scale)
    raise SimulationError(
        f"Item {batch.ids[0]!r} has neither an embedding nor numeric features. "
        "Name their columns with --embedding-column or --feature-columns."
    )
