"""An estimate of a kernel density from a small part of its samples.

The samples are grouped in cells by spherical k-means. For a point x, with N(x) its nearest cells, M_c many
samples of the cell c (often all) and R_c a random few,

    Σₛ k(x, s) ≈ Σ_{c ∈ N(x)} |c| · mean_{s ∈ M_c} k(x, s) + Σ_{c ∉ N(x)} |c| · mean_{s ∈ R_c} k(x, s).

The first term holds the peaks. The second matters in many dimensions, where far samples are hardly farther.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import map_blocks
from nextpick_engine.numerics.distances import argmin_rows, nearest_index
from nextpick_engine.numerics.kde import KernelDensity, log_sum_exp2, rough_dtype
from nextpick_engine.numerics.kmeans import lloyd
from nextpick_engine.numerics.products import products
from nextpick_engine.numerics.space import unit_length

CELLS = 128
NEAR_CELLS = 3
NEAR_DRAWS, FAR_DRAWS = 128, 1
SAMPLES_TO_FIT = 4096
BLOCK_VALUES = 2**22
"""A block of points this large gives each cell enough of them for an efficient product."""
TILE_ROWS, ROW_STEP = 1024, 32
"""oneDNN compiles a kernel for each shape, so a cell's points are padded to one of a few heights."""


class CellDensity:
    def __init__(self, density: KernelDensity, rng: np.random.Generator, monitor: Monitor) -> None:
        self._normalised, self._bandwidth, self._monitor = density.normalised, density.bandwidth, monitor
        samples = density.samples
        shuffled = torch.as_tensor(rng.permutation(len(samples)), device=samples.device)
        directions = _directions(samples[shuffled[:SAMPLES_TO_FIT]], monitor)
        used, cells, sizes = nearest_index(samples, directions, monitor).unique(
            return_inverse=True, return_counts=True
        )
        self._directions = directions[used]
        # Shuffled anew, or each cell's first sample would be the one that it grew from.
        shuffled = torch.as_tensor(rng.permutation(len(samples)), device=samples.device)
        members, sizes = shuffled[cells[shuffled].argsort(stable=True)], sizes[:, None]
        starts = sizes.cumsum(0) - sizes

        def draws(count: int) -> tuple[Tensor, Tensor]:
            """(cells, count) arguments for `products`. A smaller cell is padded with samples of no weight."""
            places = torch.arange(count, device=samples.device)
            scaled, offsets = density.exponents(samples[members[starts + places % sizes]])
            offsets += (sizes / count).clamp_min(1).log2()
            return scaled, offsets.masked_fill_(places >= sizes, -1e30)

        self._near, self._far = draws(NEAR_DRAWS), draws(FAR_DRAWS)

    @cached_property
    def _operands(self) -> list[Tensor]:
        """In the precision that suits the machine which computes."""
        dtype = rough_dtype(self._bandwidth, self._directions.device)
        far = (each.transpose(0, 1).flatten(0, 1) for each in self._far)
        return [each.to(dtype) for each in (-self._directions, *self._near, *far)]

    def log_density(self, points: Tensor) -> Tensor:
        opposite, near_samples, near_offsets, far_samples, far_offsets = self._operands
        rough, cells = points.to(opposite.dtype), len(opposite)

        def nearest(block: slice) -> Tensor:
            # For so few, this is several times as fast as topk.
            away, found = products(rough[block], opposite).float(), []
            for _ in range(min(NEAR_CELLS, cells)):
                found.append(argmin_rows(away)[:, None])
                away.scatter_(1, found[-1], torch.inf)
            return torch.cat(found, 1)

        def far_sum(block: slice) -> Tensor:
            exponents = products(rough[block], far_samples, far_offsets).float().view(-1, FAR_DRAWS, cells)
            exponents.scatter_(2, near[block, None].expand(-1, FAR_DRAWS, -1), -1e30)
            return log_sum_exp2(exponents.flatten(1))

        near = map_blocks(nearest, len(points), TILE_ROWS, self._monitor)
        far = map_blocks(far_sum, len(points), TILE_ROWS, self._monitor)
        sums = torch.cat([_near_sums(rough, near, near_samples, near_offsets), far[:, None]], 1)
        return self._normalised(sums.logsumexp(1), points)


def _near_sums(points: Tensor, near: Tensor, samples: Tensor, offsets: Tensor) -> Tensor:
    """The log of each point's sum over each of its cells, a cell at a time."""
    order = near.flatten().to(torch.int16).argsort(stable=True)
    sizes = torch.bincount(near.flatten(), minlength=len(samples)).tolist()
    rows = torch.cat([order // near.shape[1], order.new_zeros(ROW_STEP)])
    exponents, start = points.new_empty(len(order), samples.shape[1]), 0
    for size, cell, offset in zip(sizes, samples, offsets, strict=True):
        for first in range(start, start + size, TILE_ROWS):
            count = min(TILE_ROWS, start + size - first)
            padded = points.index_select(0, rows[first : first + count + -count % ROW_STEP])
            exponents[first : first + count] = linear(padded, cell, offset)[:count]
        start += size
    sums = torch.cat([log_sum_exp2(part.float()) for part in exponents.split(2 * TILE_ROWS)])
    return torch.empty_like(sums).index_copy_(0, order, sums).view(near.shape)


def _directions(samples: Tensor, monitor: Monitor) -> Tensor:
    """With plain k-means, a few cells near the mean would hold most samples and be near to every point."""
    directions = unit_length(samples[:CELLS])
    for _ in range(4):
        directions = unit_length(lloyd(samples, directions, 1, monitor)[0])
    return directions
