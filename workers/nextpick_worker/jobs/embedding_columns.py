"""The feature columns that are joined with a pool's embeddings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nextpick.formats.batch import FormatError
from nextpick.formats.column_kinds import fit_to_rows
from nextpick.formats.encoding import Encoding
from nextpick.formats.layout import folded
from nextpick.formats.row_vectors import encode_sparse_rows
from nextpick.standalone.columns import joined_vectors
from nextpick_engine.errors import SelectionError
from nextpick_engine.numerics.space import subsample
from nextpick_worker.data.run import Run
from nextpick_worker.models.embedders.encoding import Data, Embedded

_SAMPLE_ROWS = 20_000
_WEIGHT = 0.25
"""Beside an embedding of length 1: enough to learn from a column, too little for a useless one to harm."""
_COLUMNS_AT_FULL_WEIGHT = 2


def fitted(run: Run, uses: Mapping[str, str]) -> dict[str, Any]:
    """What a layer's `meta` and a model's card hold as `beside`."""
    rows, names = subsample(np.flatnonzero(run.reader.present), _SAMPLE_ROWS).tolist(), {*map(folded, uses)}
    sample = [
        {name: cell for name, cell in (data or {}).items() if folded(name) in names}
        for data in run.reader.each_data(rows)
    ]
    try:
        encoding = Encoding(fit_to_rows(uses, sample))
        means = encode_sparse_rows(encoding.features, sample).mean(0)
    except FormatError as error:
        raise SelectionError(str(error)) from None
    weight = _WEIGHT * math.sqrt(min(1, _COLUMNS_AT_FULL_WEIGHT / len(uses)))
    # A category spreads its variance over several axes. A number has one, which would rival the text's first.
    own = [weight if one.kind in ("category", "text") else weight / 2 for one in encoding.features]
    weights = np.repeat(own, [one.width for one in encoding.features]).tolist()
    return encoding.to_json() | {"uses": dict(uses), "weights": weights, "means": means.tolist()}


def cells(data: Data, beside: Mapping[str, Any] | None) -> str:
    """What tells whether an item's features have changed."""
    if not beside:
        return ""
    row = {folded(name): cell for name, cell in (data or {}).items()}
    return repr([row.get(folded(name)) for name in beside["uses"]])


def joined(embedded: Embedded, beside: Mapping[str, Any] | None, data: Sequence[Data]) -> Embedded:
    """An item with a cell that cannot be read is skipped."""
    rows = [data[at] or {} for at in embedded.at.tolist()]
    try:
        return replace(embedded, vectors=joined_vectors(embedded.vectors, beside, rows))
    except FormatError:
        causes = {place: cause for place, row in enumerate(rows) if (cause := _fault(row, beside))}
    kept = np.setdiff1d(np.arange(len(rows)), list(causes))
    skipped = embedded.skipped | {int(embedded.at[place]): cause for place, cause in causes.items()}
    rest = replace(embedded, at=embedded.at[kept], vectors=embedded.vectors[kept], skipped=skipped)
    return joined(rest, beside, data)


def _fault(row: Data, beside: Mapping[str, Any] | None) -> str | None:
    try:
        joined_vectors(np.zeros((1, 0), np.float32), beside, [row], [""])
    except FormatError as error:
        return str(error)
    return None
