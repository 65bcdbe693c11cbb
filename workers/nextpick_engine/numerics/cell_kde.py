"""An estimate of a kernel density from a small part of its samples.

The samples are grouped in cells by spherical k-means. For a point x, with N(x) its nearest cells and R_c a
random few samples of each cell c,

    Σₛ k(x, s) ≈ Σ_{c ∈ N(x)} Σ_{s ∈ c} k(x, s) + Σ_{c ∉ N(x)} |c| / |R_c| · Σ_{s ∈ R_c} k(x, s).

The first term holds the peaks. The second matters in many dimensions, where far samples are hardly farther.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import map_blocks
from nextpick_engine.numerics.distances import nearest_index, tile_shape
from nextpick_engine.numerics.kde import KernelDensity, log_sum_exp2
from nextpick_engine.numerics.kmeans import lloyd
from nextpick_engine.numerics.products import products
from nextpick_engine.numerics.space import unit_length

CELLS = 256
NEAR_CELLS = 6
DRAWS_PER_CELL = 2
SAMPLES_TO_FIT = 8192
BLOCK_VALUES = 2**22
"""A block of points this large gives each cell enough of them for an efficient product."""


class CellDensity:
    def __init__(self, density: KernelDensity, rng: np.random.Generator, monitor: Monitor) -> None:
        self._normalised, self._monitor = density.normalised, monitor
        samples = density.samples
        shuffled = torch.as_tensor(rng.permutation(len(samples)), device=samples.device)
        directions = _directions(samples[shuffled[:SAMPLES_TO_FIT]], monitor)
        used, cells, sizes = nearest_index(samples, directions, monitor).unique(
            return_inverse=True, return_counts=True
        )
        self._directions = directions[used]
        members = shuffled[cells[shuffled].argsort(stable=True)].split(sizes.tolist())
        self._cells = [density.exponents(samples[rows]) for rows in members]
        draws = torch.stack([rows[torch.arange(DRAWS_PER_CELL) % len(rows)] for rows in members], 1)
        scaled, offsets = density.exponents(samples[draws.flatten()])
        self._draws = scaled, offsets + (sizes / DRAWS_PER_CELL).log2().repeat(DRAWS_PER_CELL)

    def log_density(self, points: Tensor) -> Tensor:
        count, height = min(NEAR_CELLS, len(self._cells)), tile_shape(points.device)[0]

        def nearest(block: slice) -> Tensor:
            return products(points[block], self._directions).topk(count, sorted=False).indices

        def far_sum(block: slice) -> Tensor:
            exponents = products(points[block], *self._draws).view(-1, DRAWS_PER_CELL, len(self._cells))
            exponents.scatter_(2, near[block, None].expand(-1, DRAWS_PER_CELL, -1), -1e30)
            return log_sum_exp2(exponents.flatten(1))

        near = map_blocks(nearest, len(points), height, self._monitor)
        far = map_blocks(far_sum, len(points), height, self._monitor)
        sums = torch.cat([self._near_sums(points, near), far[:, None]], 1)
        return self._normalised(sums.logsumexp(1), points)

    def _near_sums(self, points: Tensor, near: Tensor) -> Tensor:
        """The log of each point's sum over each of its cells, a cell at a time."""
        order = near.flatten().argsort(stable=True)
        sizes = torch.bincount(near.flatten(), minlength=len(self._cells)).tolist()
        # Not by `products`, which would compile a kernel for each of these many shapes.
        parts = [
            log_sum_exp2(linear(points.index_select(0, part), *cell))
            for cell, rows in zip(self._cells, (order // near.shape[1]).split(sizes), strict=True)
            for part in rows.split(1024)
        ]
        sums = torch.cat(parts)
        return torch.empty_like(sums).index_copy_(0, order, sums).view(near.shape)


def _directions(samples: Tensor, monitor: Monitor) -> Tensor:
    """With plain k-means, a few cells near the mean would hold most samples and be near to every point."""
    directions = unit_length(samples[:CELLS])
    for _ in range(4):
        directions = unit_length(lloyd(samples, directions, 1, monitor)[0])
    return directions
