"""Gaussian kernel density, in log space so that it survives hundreds of dimensions."""

import math
from functools import cached_property, partial

import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import map_blocks
from nextpick_engine.numerics.distances import nearest_squared, squared_norms, tile_shape
from nextpick_engine.numerics.products import fast_dtype, products

PROBES = 256
NARROWEST_ROUGH = 0.1
"""Under this bandwidth the exponents pass 100, and bfloat16 would round a term by a quarter or more."""


def rough_dtype(bandwidth: float, device: torch.device) -> torch.dtype:
    """The precision in which to estimate a density."""
    return fast_dtype(device) if bandwidth >= NARROWEST_ROUGH else torch.float32


class KernelDensity:
    """p(x) = mean over samples s of N(x; s, h² I), for centred and scaled points."""

    def __init__(self, samples: Tensor, bandwidth: float, monitor: Monitor) -> None:
        self.samples, self.bandwidth = samples, min(max(bandwidth, 1e-8), 1e8)
        self._monitor = monitor
        self._height, self._width = tile_shape(samples.device)
        self._precision = self.bandwidth**-2
        count, dimensions = samples.shape
        constant = -math.log(count) - dimensions / 2 * math.log(2 * math.pi * self.bandwidth**2)
        self.normalised = partial(_normalised, self._precision, constant)
        """The log density, from the log of a sum over `exponents`, and the points."""

    @cached_property
    def _tiles(self) -> list[tuple[Tensor, Tensor]]:
        return [self.exponents(tile) for tile in self.samples.split(self._width)]

    def exponents(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """The arguments with which `products` gives log₂ k(x, s), up to a term in x alone."""
        # In base 2, because exp2 is four times as fast as exp.
        factor = self._precision / math.log(2)
        return samples * factor, squared_norms(samples) * (factor / -2)

    @cached_property
    def _rough_tiles(self) -> list[tuple[Tensor, Tensor]]:
        dtype = rough_dtype(self.bandwidth, self.samples.device)
        return [(scaled.to(dtype), offsets.to(dtype)) for scaled, offsets in self._tiles]

    def log_density(self, points: Tensor) -> Tensor:
        """In float64, since the normalising constant can dwarf the differences between points."""
        return self._log_sums(points, self._tiles)

    def rough_log_density(self, points: Tensor) -> Tensor:
        """The whole sum, with products in `rough_dtype`."""
        return self._log_sums(points, self._rough_tiles)

    def _log_sums(self, points: Tensor, tiles: list[tuple[Tensor, Tensor]]) -> Tensor:
        def compute(block: slice) -> Tensor:
            part, logs = points[block].to(tiles[0][0].dtype), []
            for tile in tiles:
                self._monitor.tick()
                logs.append(log_sum_exp2(products(part, *tile).float()))
            return self.normalised(torch.stack(logs).logsumexp(0), points[block])

        return map_blocks(compute, len(points), self._height, self._monitor)


def _normalised(precision: float, constant: float, log_sums: Tensor, points: Tensor) -> Tensor:
    return log_sums - squared_norms(points).double() * (precision / 2) + constant


def log_sum_exp2(exponents: Tensor) -> Tensor:
    """ln Σ 2^e along each row, in float64. Overwrites its argument."""
    top = exponents.amax(1)
    # Without the floor, exp2 takes a slow path on results too small to matter.
    sums = exponents.sub_(top[:, None]).clamp_min_(-80).exp2_().sum(1)
    return top.double() * math.log(2) + sums.double().log()


def bandwidth_from_data(points: Tensor, samples: Tensor, monitor: Monitor) -> float:
    """h² is a twelfth of the median squared distance from a point to its nearest sample.

    In few dimensions that is almost zero, so the floor is Scott's rule for a total variance of 1, up to 0.02.
    """
    probes = points[:: -(-len(points) // PROBES)]
    count, dimensions = samples.shape
    scott = count ** (-2 / (dimensions + 4)) / dimensions
    return math.sqrt(max(float(nearest_squared(probes, samples, monitor).median()) / 12, min(scott, 0.02)))
