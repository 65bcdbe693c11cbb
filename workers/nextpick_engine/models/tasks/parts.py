"""Items made of parts (boxes, tokens, cells), each part with a vector of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.catalog.base import Aggregate
from nextpick_engine.errors import MissingInput
from nextpick_engine.models.tasks.base import Items, Measure, Predictions, uncertainty
from nextpick_engine.numerics.storage import Reader, memoised
from nextpick_engine.pool import Floats, Ragged, Rows

BLOCK_VALUES = 2**20
"""Parts are read this many numbers at a time, or one item at a time where an item has more."""
REDUCTIONS = {"sum": "sum", "mean": "mean", "max": "amax"}


@dataclass(frozen=True, kw_only=True)
class PartPredictions(Predictions):
    """An item's probabilities are the mean of its parts', but its uncertainty combines theirs."""

    parts: Ragged
    aggregate: Aggregate

    def uncertainty(self, rows: Rows, measure: Measure) -> Tensor:
        of_parts = partial(self.uncertainty_of, measure=measure)
        return self.items.map(
            lambda block: combined(self.items, block, self.aggregate, of_parts, self.parts), rows
        )


def detection(items: Items) -> Predictions:
    return _predictions(items, items.pool.box_probabilities, "predicted boxes", "sum", box_uncertainty)


def tokens(items: Items) -> Predictions:
    given = items.pool.token_probabilities
    return _predictions(items, given, "token probabilities", "mean", _token_uncertainty)


def segmentation(items: Items) -> Predictions:
    cells = _cells(items.pool.cell_probabilities)
    return _predictions(items, cells, "cell probabilities", "mean", uncertainty)


def _predictions(
    items: Items, given: Ragged | None, name: str, usual: Aggregate, uncertainty_of: Callable[..., Tensor]
) -> Predictions:
    if (parts := present(given)) is None:
        raise MissingInput(f"There are no {name}")
    means = _mean_reader(items, parts)
    return PartPredictions(items, means, uncertainty_of, parts=parts, aggregate=items.aggregate or usual)


def with_background(probabilities: Tensor) -> Tensor:
    """What a box's probabilities lack of 1 is the chance that it is background."""
    return torch.cat([probabilities, (1 - probabilities.sum(1, keepdim=True)).clamp_min(0)], 1)


def box_uncertainty(probabilities: Tensor, measure: Measure) -> Tensor:
    return uncertainty(with_background(probabilities), measure)


def _token_uncertainty(probabilities: Tensor, measure: Measure) -> Tensor:
    """`least-confidence` is −ln p₁, whose mean is the length-normalised log probability of the best tags."""
    if measure == "least-confidence":
        return probabilities.amax(1).clamp(1e-30, 1).log().abs()
    return uncertainty(probabilities, measure)


def pooled_embeddings(items: Items) -> Reader | None:
    """For items with no embedding of their own: the mean of those of their cells or boxes."""
    vectors = _cells(items.pool.cell_embeddings) or present(items.pool.box_embeddings)
    return None if vectors is None else _mean_reader(items, vectors)


def present(parts: Ragged | None) -> Ragged | None:
    """None also where no item has a part, since the vectors then have no known length."""
    return parts if parts is not None and parts.values.size else None


def _cells(grids: Floats | None) -> Ragged | None:
    """Of (items, height, width, values), without a copy."""
    if grids is None:
        return None
    count, height, width, values = grids.shape
    cells = height * width
    return Ragged(grids.reshape(-1, values), np.arange(count) * cells, np.full(count, cells))


def combined(
    items: Items, rows: Rows, how: Aggregate, compute: Callable[..., Tensor], *sources: Ragged
) -> Tensor:
    """For each row, `compute(its parts' vectors from each source)` combined. Zero where it has no parts."""
    counts = sources[0].counts[rows]
    sizes = np.cumsum(counts * sum(source.values.shape[1] for source in sources))
    results = []
    for block in np.split(rows, np.flatnonzero(np.diff(sizes // BLOCK_VALUES)) + 1):
        items.monitor.tick()
        values = compute(*(read(source, block, items.device) for source in sources))
        owners = torch.as_tensor(
            np.repeat(np.arange(len(block)), sources[0].counts[block]), device=items.device
        )
        index = owners.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
        # In float64, because a sum of embeddings that are each finite in float32 need not be.
        empty = values.new_zeros((len(block), *values.shape[1:]), dtype=torch.float64)
        results.append(empty.scatter_reduce_(0, index, values.double(), REDUCTIONS[how], include_self=False))
    return torch.cat(results).float()


def _mean_reader(items: Items, parts: Ragged) -> Reader:
    return memoised(
        lambda rows: combined(items, rows, "mean", lambda vectors: vectors, parts),
        items.row_count,
        parts.values.shape[1],
        items.device,
    )


def places(parts: Ragged, rows: Rows) -> Rows:
    """Where the rows' parts lie in `values`."""
    counts = parts.counts[rows]
    at: Rows = np.repeat(parts.starts[rows] - counts.cumsum() + counts, counts) + np.arange(counts.sum())
    return at


def take(parts: Ragged, at: Rows, device: torch.device) -> Tensor:
    return torch.from_numpy(np.asarray(parts.values)[at]).to(device, torch.float32).nan_to_num_(0)


def read(parts: Ragged, rows: Rows, device: torch.device) -> Tensor:
    return take(parts, places(parts, rows), device)
