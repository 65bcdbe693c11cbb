"""A user's file as a data set."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.batching import batched
from nextpick.formats.batch import Batch
from nextpick.formats.column_kinds import fit_encoding
from nextpick.formats.encoding import Encoding
from nextpick.formats.label_cells import means_unlabelled, respelled
from nextpick.formats.options import DEFAULT_OPTIONS, ReadOptions
from nextpick.formats.read import format_of, read_file
from nextpick_server.work.embedding.models import AUTO
from nextpick_tools.simulation.dataset import Dataset, hold_out, make_dataset
from nextpick_tools.simulation.errors import SimulationError

Arrays = tuple[NDArray[Any], NDArray[Any]]
"""Inputs and labels."""
OnProgress = Callable[[int, int], None]


def load_dataset(
    path: Path,
    format: str | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    test_share: float = 0.25,
    seed: int = 0,
    model: str | None = None,
    on_embedding: OnProgress = lambda done, total: None,
) -> Dataset:
    """The file's own test set if it has one, and otherwise a share of each class.

    Texts are embedded where the file has no numbers, or `model` is given.
    """
    format = format or format_of(path)
    if format != "npz":
        arrays, texts = _read_table(path, format, options, model, on_embedding)
        dataset = hold_out(*arrays, test_share, seed, texts)
        return replace(dataset, embedder=model or AUTO) if texts else dataset
    if model is not None:
        raise SimulationError("--model embeds a table's texts, and an NPZ has none.")
    pool, *test = _read_npz(path, options)
    return make_dataset(*pool, *test[0]) if test else hold_out(*pool, test_share, seed)


def _read_npz(path: Path, options: ReadOptions) -> list[Arrays]:
    """The pool, and any test set. It does not use `read_file`, which knows neither that nor images."""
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
    parts = [(arrays[a], _decoded(arrays[b])) for a, b in batched(wanted, 2)]
    for name, (_, labels) in zip(wanted[1::2], parts, strict=True):
        if any(means_unlabelled(label, options.unlabelled) for label in np.unique(labels).tolist()):
            raise SimulationError(f"Some items in {name!r} have no label; a simulation needs them all.")
    return parts


def _decoded(labels: NDArray[Any]) -> NDArray[Any]:
    return np.char.decode(labels, "utf-8", "backslashreplace") if labels.dtype.kind == "S" else labels


def _read_table(
    path: Path, format: str, options: ReadOptions, model: str | None, on_embedding: OnProgress
) -> tuple[Arrays, list[str] | None]:
    batches = read_file(path, format, replace(options, number_rows=True, allow_extra=True))
    first = next(batches, None)
    if first is None:
        raise SimulationError(f"{path} holds no items.")
    encoding = fit_encoding(first.table) if first.table else None
    has_numbers = "embedding" in first.columns or bool(encoding and encoding.features)
    by_text = model is not None or (not has_numbers and any(_texts(first)))
    inputs, labels = [], []
    texts: list[tuple[str, str]] = []
    for batch in chain([first], batches):
        labels += _labels(batch)
        if by_text:
            texts += zip(batch.ids, _texts(batch), strict=True)
        else:
            inputs.append(_vectors(batch, encoding))
    if by_text:
        inputs.append(embedded(texts, model or AUTO, on_embedding))
    if len(widths := {block.shape[1] for block in inputs}) > 1:
        raise SimulationError(f"The embeddings differ in length: {sorted(widths)}.")
    spellings = respelled(labels, ())
    arrays = np.concatenate(inputs), np.array([spellings.get(label, label) for label in labels])
    return arrays, [text for _, text in texts] or None


def _labels(batch: Batch) -> list[str]:
    if batch.labels is None:
        others = dict.fromkeys(name for metadata in batch.metadata or () for name in metadata or ())
        hint = f", such as {' or '.join(map(repr, list(others)[:5]))}" if others else ""
        raise SimulationError(f"The file has no labels. Name their column with --label-column{hint}.")
    for item, label in zip(batch.ids, batch.labels, strict=True):
        if label is None:
            raise SimulationError(f"Item {item!r} has no label; a simulation needs them all.")
        if isinstance(label, list | dict) or (isinstance(label, float) and not label.is_integer()):
            raise SimulationError(
                f"The label of item {item!r} is no class; only classification can be simulated."
            )
    return [str(int(label) if isinstance(label, float) else label) for label in batch.labels]


def _vectors(batch: Batch, encoding: Encoding | None) -> NDArray[Any]:
    if embeddings := batch.columns.get("embedding"):
        lacking = np.setdiff1d(np.arange(len(batch.ids)), embeddings.at)
        if len(lacking):
            raise SimulationError(f"Item {batch.ids[lacking[0]]!r} has no embedding.")
        return embeddings.values
    if batch.table and encoding and encoding.features:
        return encoding.encode_table(batch.table.cells, batch.ids)
    raise SimulationError(
        f"Item {batch.ids[0]!r} has no embedding, numeric features or text. "
        "Name their columns with --embedding-column, --feature-columns or --text-column."
    )


def _texts(batch: Batch) -> list[str]:
    """Empty for an item that has none."""
    given = [(data or {}).get("text") for data in batch.data or [None] * len(batch.ids)]
    return [text if isinstance(text, str) and text.strip() else "" for text in given]


def embedded(texts: list[tuple[str, str]], model: str, on_embedding: OnProgress) -> NDArray[Any]:
    """`texts` are ids with their texts."""
    for item, text in texts:
        if not text:
            raise SimulationError(f"Item {item!r} has no text.")
    from nextpick_worker.models.embedders.local import embed_items

    done = embed_items([{"text": text} for _, text in texts], model, "cpu", on_embedding)
    for at, cause in done.skipped.items():
        raise SimulationError(f"Item {texts[at][0]!r}: {cause}")
    return done.vectors
