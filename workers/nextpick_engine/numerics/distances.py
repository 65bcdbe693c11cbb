"""Euclidean distances by matrix products. Centre and scale the points first, as `Space` does."""

import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import map_blocks
from nextpick_engine.numerics.products import products


def tile_shape(device: torch.device) -> tuple[int, int]:
    """The largest matrix of distances held at once. On a CPU it stays in cache."""
    return (512, 1024) if device.type == "cpu" else (8192, 8192)


def squared_norms(points: Tensor) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(points, dim=-1)
    return norms.square()


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """The whole len(a) × len(b) matrix, so keep both small. Accurate to about 1e-6 of the squared norms."""
    left, right = (-2 * a, b) if len(a) < len(b) else (a, -2 * b)
    return products(left, right, squared_norms(b)).add_(squared_norms(a)[:, None]).clamp_min_(0)


def argmin_rows(matrix: Tensor) -> Tensor:
    # NumPy's argmin is vectorised, and several times faster than torch's on a CPU.
    return torch.from_numpy(matrix.numpy().argmin(1)) if matrix.is_cpu else matrix.argmin(1)


def nearest_squared(points: Tensor, others: Tensor, monitor: Monitor) -> Tensor:
    """The squared distance from each point to the nearest of `others`; infinite if there are none."""
    height, width = tile_shape(points.device)
    tiles = [(-2 * tile, squared_norms(tile)) for tile in others.split(width) if len(tile)]

    def compute(block: slice) -> Tensor:
        part = points[block]
        least = part.new_full((len(part),), torch.inf)
        for doubled, norms in tiles:
            torch.minimum(least, products(part, doubled, norms).amin(1), out=least)
        return least.add_(squared_norms(part)).clamp_min_(0)

    return map_blocks(compute, len(points), height * max(1, width // max(len(others), 1)), monitor)


def nearest_index(points: Tensor, others: Tensor, monitor: Monitor) -> Tensor:
    """For each point, which of `others` is nearest."""
    height, width = tile_shape(points.device)
    doubled, norms = -2 * others, squared_norms(others)
    return map_blocks(
        lambda block: argmin_rows(products(points[block], doubled, norms)),
        len(points),
        max(64, height * width // len(others)),
        monitor,
    )


def k_nearest_squared(points: Tensor, others: Tensor, count: int, monitor: Monitor) -> Tensor:
    """For each point, the `count` smallest squared distances to `others`, ascending, padded with infinity."""
    height, width = tile_shape(points.device)

    def compute(block: slice) -> Tensor:
        part = points[block]
        least = part.new_full((len(part), count), torch.inf)
        for columns in others.split(width):
            least = torch.cat([least, squared_distances(part, columns)], 1).topk(count, largest=False).values
        return least

    return map_blocks(compute, len(points), height, monitor)
