"""k-means++ seeding: draw each pick in proportion to its squared distance from the nearest earlier one.

A row is drawn by an old distance, which can only be too large, and kept with probability new / old. That
is the exact distribution, and the pool is read again only when too many draws have been thrown away.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.batch import AllowedRows
from nextpick_engine.context import Context
from nextpick_engine.numerics.distances import tile_shape
from nextpick_engine.pool import Rows

DRAWS = 256
COPY = {"score": 0.0, "reason": "Only copies of earlier picks are left.", "distance": 0.0}


@dataclass(frozen=True)
class Geometry:
    map: Callable[[Callable[[Tensor], Tensor], Rows], Tensor]
    """Joins a function of the rows' points over blocks of them, as `Space.map` does."""
    squared_distances: Callable[[Tensor, Tensor], Tensor]
    """The matrix between two sets of those points."""
    scale: float
    """Turns a distance into the caller's units."""

    def take(self, rows: Rows) -> Tensor:
        return self.map(lambda points: points, rows)


def draw_apart(context: Context, geometry: Geometry, centres: Rows, reason: str) -> None:
    """Fill the batch. `centres`, at least one, are earlier picks. Under a budget, weights are per cost."""
    batch, rows, rng = context.batch, context.candidates, context.rng
    costs = batch.costs(rows).cpu().numpy()
    allowed_rows = AllowedRows(batch, rows)
    stale = np.full(len(rows), np.inf)
    recent = geometry.take(centres)
    wasted = len(rows)
    while not batch.full:
        if 4 * wasted >= len(rows):
            stale[allowed_rows.closed()] = 0
            live = np.flatnonzero(stale)
            with context.monitor.phase("diversity"):
                least = geometry.map(partial(_nearest, geometry.squared_distances, recent), rows[live])
            stale[live] = np.minimum(stale[live], least.cpu().numpy())
            recent, wasted = recent[:0], 0
        cumulative = np.cumsum(stale / costs)
        if cumulative[-1] == 0:
            batch.offer_in_order(rng.permutation(rows), lambda position: COPY)
            return
        drawn = np.searchsorted(cumulative, rng.random(DRAWS) * cumulative[-1], side="right")
        thresholds = rng.random(DRAWS) * stale[drawn]
        points = geometry.take(rows[drawn])
        current = np.minimum(stale[drawn], _nearest(geometry.squared_distances, recent, points).cpu().numpy())
        between = geometry.squared_distances(points, points).cpu().numpy()
        if batch.constrained:
            current[~batch.allows(rows[drawn])] = 0
        kept = []
        for turn in np.flatnonzero(current > thresholds):
            if current[turn] > thresholds[turn]:
                distance = float(current[turn]) ** 0.5 * geometry.scale
                if batch.offer(rows[drawn[turn]], distance, reason, distance=distance):
                    kept.append(int(turn))
                    np.minimum(current, between[turn], out=current)
                current[drawn == drawn[turn]] = 0
        stale[drawn] = current
        recent = torch.cat([recent, points[kept]])
        wasted += DRAWS - len(kept)
        context.monitor.tick()


def _nearest(
    squared_distances: Callable[[Tensor, Tensor], Tensor], centres: Tensor, points: Tensor
) -> Tensor:
    least = points.new_full((len(points),), torch.inf)
    for tile in centres.split(tile_shape(points.device)[1] // 2) if len(centres) else ():
        least = torch.minimum(least, squared_distances(points, tile).amin(1))
    return least
