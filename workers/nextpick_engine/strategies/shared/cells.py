"""The grids of a segmentation pool, read one image at a time."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.context import Context
from nextpick_engine.errors import MissingInput
from nextpick_engine.numerics.rectangles import cells_under, free_cells
from nextpick_engine.pool import Floats, Rectangle, Rows

SAMPLED_IMAGES = 512


def probability_grids(context: Context) -> Floats:
    if context.pool.cell_probabilities is None:
        raise MissingInput("There are no cell probabilities")
    context.diagnostics["probabilities"] = "caller"
    return context.pool.cell_probabilities


def feature_grids(context: Context) -> Floats:
    if context.pool.cell_embeddings is not None:
        return context.pool.cell_embeddings
    grids = probability_grids(context)
    context.warn("There are no cell embeddings, so distances were measured on the cell probabilities.")
    return grids


def read(context: Context, grids: Floats, row: int) -> Tensor:
    context.monitor.tick()
    return torch.tensor(np.asarray(grids[row]), dtype=torch.float32, device=context.device).nan_to_num_(0)


def read_under(context: Context, grids: Floats, row: int, mask: Tensor) -> Tensor:
    """The vectors under the centres of the mask's cells. The mask's grid may be finer or coarser."""
    context.monitor.tick()
    places = (np.argwhere(mask.cpu().numpy()) + 0.5) * grids.shape[1:3] // np.array(mask.shape)
    vectors = grids[row][tuple(places.astype(np.int64).T)]
    return torch.as_tensor(vectors, dtype=torch.float32, device=context.device).nan_to_num_(0)


def region_means(context: Context, grids: Floats, row: int, rectangles: Sequence[Rectangle]) -> Floats:
    """The mean vector of the cells under each rectangle."""
    context.monitor.tick()
    grid = np.asarray(grids[row])
    means = np.empty((len(rectangles), grid.shape[2]), np.float32)
    for index, (x, y, width, height) in enumerate(rectangles):
        under = grid[cells_under(y, height, grid.shape[0]), cells_under(x, width, grid.shape[1])]
        means[index] = under.mean((0, 1), dtype=np.float64)
    return np.nan_to_num(means)


def sample_unlabelled(context: Context, grids: Floats, count: int) -> Tensor:
    """About `count` cells that no label covers, as many from each of a sample of the candidates."""
    rows = context.sample(context.pool.candidates, SAMPLED_IMAGES, None)
    drawn = []
    for row in rows.tolist():
        context.monitor.tick()
        free = free_cells(context.pool.taken_regions.get(row, ()), *grids.shape[1:3])
        places: Rows = context.sample(
            np.flatnonzero(free if free.any() else ~free), -(-count // len(rows)), None
        )
        drawn.append(grids[row][np.unravel_index(places, free.shape)])
    return torch.as_tensor(np.nan_to_num(np.concatenate(drawn)), dtype=torch.float32, device=context.device)


def sample_labelled(context: Context, grids: Floats, count: int) -> Floats:
    """The mean vectors of about `count` labelled regions at most."""
    pool = context.pool
    rows = np.intersect1d(
        list(pool.taken_regions), np.concatenate([pool.candidates, pool.labelled, pool.pending])
    )
    rows = context.sample(rows.astype(np.int64), SAMPLED_IMAGES, None)
    means = [np.empty((0, grids.shape[3]), np.float32)]
    for row in rows.tolist():
        taken = pool.taken_regions[row]
        kept = context.sample(np.arange(len(taken)), -(-count // len(rows)), None)
        means.append(region_means(context, grids, row, [taken[index] for index in kept]))
    return np.concatenate(means)
