"""Items made of parts (boxes, tokens, cells), each part with a vector of its own."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.catalog.base import Aggregate
from nextpick_engine.models.tasks.base import Items
from nextpick_engine.numerics.storage import Reader, memoised
from nextpick_engine.pool import Floats, Ragged, Rows

BLOCK_VALUES = 2**20
"""Parts are read this many numbers at a time, or one item at a time where an item has more."""
REDUCTIONS = {"sum": "sum", "mean": "mean", "max": "amax"}


def present(parts: Ragged | None) -> Ragged | None:
    """None also where no item has a part, since the vectors then have no known length."""
    return parts if parts is not None and parts.values.size else None


def as_parts(grids: Floats) -> Ragged:
    """The cells of (items, height, width, values), without a copy."""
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


def mean_reader(items: Items, parts: Ragged) -> Reader:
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
