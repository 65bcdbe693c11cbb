"""What the unlabelled items tell: the pool's principal axes, and its graph of nearest neighbours."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize, pad

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import block_rows, map_blocks
from nextpick_engine.numerics.distances import squared_norms
from nextpick_engine.numerics.pca import principal_axes
from nextpick_engine.numerics.products import products
from nextpick_engine.numerics.space import SUBSAMPLE_ROWS
from nextpick_engine.pool import Rows

AXES = 128
WIDE = 0.3
"""An axis is narrowed once its variance passes this share of the typical one, Σ variance² / Σ variance."""
NEIGHBOURS = 10
ITEMS_A_NEIGHBOUR = 40
"""In a small pool ten neighbours would reach into other classes."""
STEPS = 8
RESTART = 0.15
DIFFUSION_STEPS, DIFFUSED_WIDTH = 40, 96
LEAST_CLUSTERS = 0.5
MUTUAL = 8.0
"""The weight of an edge between two points that are each other's neighbours, against 1 for the others."""
REMEMBERED_GRAPHS = 8
"""Each takes about 2 MB at most."""

_Graph = tuple[Tensor, Tensor, Tensor]
"""The axes, their stretch, and each point's neighbours."""
_graphs: dict[Hashable, _Graph] = {}


@dataclass(frozen=True)
class Views:
    points: Tensor
    axes: Tensor
    """The leading principal axes, as columns."""
    stretch: Tensor
    """For each axis, the factor that takes it half way to whitening."""
    directions: Tensor
    """The points along the stretched axes, scaled to one length."""
    neighbours: Tensor
    """For each point, the positions of its nearest directions."""

    @classmethod
    def of(cls, points: Tensor, base: Rows, monitor: Monitor) -> Self:
        """The points at the positions `base` give the axes, and every point's neighbours are among them."""
        inside, outside = (
            torch.as_tensor(each, device=points.device)
            for each in (base, np.setdiff1d(np.arange(len(points)), base))
        )
        axes, stretch, nearest = _remembered_graph(points[inside], monitor)
        directions = _directions(points, axes, stretch)
        neighbours = nearest.new_empty(len(points), nearest.shape[1])
        neighbours[inside] = nearest
        if len(outside):
            neighbours[outside] = _nearest(directions[outside], directions[inside], nearest.shape[1], monitor)
        return cls(points, axes, stretch, standardised(directions), inside[neighbours])

    def neighbourhood_mean(self, values: Tensor) -> Tensor:
        return embedding_bag(self.neighbours, values, mode="mean")

    def smoothed(self, values: Tensor) -> Tensor:
        """Personalised PageRank: z ← α·values + (1 − α)·(the mean of z over the neighbours)."""
        result = values
        for _ in range(STEPS):
            result = self.neighbourhood_mean(result).lerp_(values, RESTART)
        return result

    def diffused(self, rng: np.random.Generator) -> Tensor | None:
        """Random values after a long walk on the graph: close for points that many short paths join.

        None where the walk levels them, since the graph then has no clusters.
        """
        count, each = self.neighbours.shape
        here, there = np.arange(count).repeat(each), self.neighbours.flatten().cpu().numpy()
        edges, ways = np.unique(
            np.concatenate([here * count + there, there * count + here]), return_counts=True
        )
        starts, weights = edges // count, np.where(ways > 1, MUTUAL, 1.0)
        ends, offsets, shares, values = (
            torch.as_tensor(array, device=self.points.device)
            for array in (
                edges % count,
                np.searchsorted(starts, np.arange(count)),
                (weights / np.bincount(starts, weights)[starts]).astype(np.float32),
                rng.standard_normal((count, DIFFUSED_WIDTH), np.float32),
            )
        )
        for _ in range(DIFFUSION_STEPS):
            # Staying put now and then keeps the walk from swinging between two sides of the graph.
            values = embedding_bag(ends, values, offsets, mode="sum", per_sample_weights=shares).lerp_(
                values, 0.2
            )
        values -= values.mean(0)
        # Each cluster that the walk cannot leave keeps about 1 of a column's sum of squares.
        return normalize(values, eps=1e-4) if values.square().sum(0).mean() > LEAST_CLUSTERS else None


def standardised(points: Tensor) -> Tensor:
    """Mean 0 and mean squared length 1."""
    points = points - points.mean(0)
    return points.div_(squared_norms(points).mean().sqrt().clamp_min(1e-6))


def _remembered_graph(points: Tensor, monitor: Monitor) -> _Graph:
    """No label bears on the graph, so a pool's fits share one. It holds no item's vector."""
    key = hashlib.sha256(points.cpu().numpy().data).digest(), points.shape, points.device
    graph = _graphs.pop(key, None) or _graph(points, monitor)
    _graphs[key] = graph
    for old in list(_graphs)[:-REMEMBERED_GRAPHS]:
        _graphs.pop(old, None)
    return graph


def _graph(points: Tensor, monitor: Monitor) -> _Graph:
    some = points[:: 1 + len(points) // (2 * SUBSAMPLE_ROWS)]
    axes = principal_axes(some, min(AXES, *some.shape), np.random.default_rng(0))
    variances = (some @ axes).square().mean(0)
    stretch = (variances + WIDE * variances.square().sum() / (variances.sum() + 1e-9) + 1e-9) ** -0.25
    stretch /= (variances @ stretch.square()).sqrt().clamp_min(1e-3)
    directions = _directions(points, axes, stretch)
    count = max(1, min(NEIGHBOURS, 2 + len(points) // ITEMS_A_NEIGHBOUR, len(points) - 1))
    return axes, stretch, _nearest(directions, directions, count, monitor)


def _directions(points: Tensor, axes: Tensor, stretch: Tensor) -> Tensor:
    # The constant keeps items on one ray apart, which matters in few dimensions.
    return normalize(pad(products(points, (axes * stretch).T), (0, 1), value=0.5))


def _nearest(points: Tensor, others: Tensor, count: int, monitor: Monitor) -> Tensor:
    """For each point, the positions of the nearest others. No point is its own, unless it is alone."""
    centre = others.mean(0)
    doubled, norms = -2 * (others - centre), squared_norms(others - centre)

    def compute(block: slice) -> Tensor:
        distances = products(points[block] - centre, doubled, norms)
        if points is others:
            distances.diagonal(block.start).fill_(torch.inf)
        return distances.topk(count, largest=False, sorted=False).indices

    return map_blocks(compute, len(points), block_rows(points.device, len(others)), monitor)
