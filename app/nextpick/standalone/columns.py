"""Takes a model's inputs under the names that the pool's files had for them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.formats.layout import folded, joined_text
from nextpick.formats.row_vectors import Feature, encode_sparse_rows
from nextpick.standalone.runtime import CARD_FILE, Encoder


def with_input(row: Mapping[Any, Any], field: str, columns: Sequence[str]) -> Mapping[Any, Any]:
    """The row, with the text or image that `columns` hold added under the name `field`."""
    cells = {folded(str(name)): cell for name, cell in row.items()}
    parts = [cells.get(folded(name)) for name in columns]
    if (joined := joined_text(parts)) is None:
        return row
    is_whole = len(parts) == 1 and (field == "image" or isinstance(parts[0], str))
    return {**row, field: parts[0] if is_whole else joined}


def input_of(item: Any, field: str, columns: Sequence[str]) -> Any:
    """`item` is a text or an image, or a row that holds one."""
    return with_input(item, field, columns).get(field) if isinstance(item, Mapping) else item


def by_name(folder: Path, encode: Encoder) -> Encoder:
    card = json.loads((folder / CARD_FILE).read_bytes())
    field, columns = card["embedder"]["field"], card.get("input_columns") or []
    return lambda inputs: encode([input_of(one, field, columns) for one in inputs])


def with_features(folder: Path, encode: Encoder) -> Encoder:
    beside = json.loads((folder / CARD_FILE).read_bytes()).get("beside")
    return lambda inputs: joined_vectors(encode(inputs), beside, inputs)


def joined_vectors(
    vectors: NDArray[np.float32],
    beside: Mapping[str, Any] | None,
    rows: Sequence[Any],
    ids: Sequence[str] | None = None,
) -> NDArray[np.float32]:
    """The embeddings with the features of their rows. An input that is no row counts as an average one."""
    if not beside:
        return vectors
    is_row = [isinstance(row, Mapping) for row in rows]
    features = [Feature(**feature) for feature in beside["features"]]
    cells = encode_sparse_rows(features, [row if isinstance(row, Mapping) else None for row in rows], ids)
    cells[~np.array(is_row, bool)] = beside["means"]
    # A far outlier would outweigh the whole text.
    return np.hstack([vectors, cells.clip(-4, 4) * beside["weights"]], dtype=np.float32)


def row_or_plain(argument: str) -> Any:
    with suppress(ValueError):
        if isinstance(row := json.loads(argument), dict):
            return row
    return argument
