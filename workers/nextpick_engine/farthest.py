"""Greedy picking by a score that grows with the distance from everything covered so far.

Such a score can only fall as picks are added. So picks are made among a shortlist of the best rows for as
long as its best beats what the others scored before, and only then is the whole pool brought up to date.
The picks are those of the plain algorithm, which updates every row after every pick.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from nextpick_engine.batch import Gate
from nextpick_engine.context import Context
from nextpick_engine.distances import k_nearest_squared, nearest_squared, squared_distances
from nextpick_engine.pool import Rows
from nextpick_engine.space import Space

SHORTLIST = 1024
GPU_PICKS_PER_SYNC = 32


@dataclass(frozen=True)
class Objective:
    score: Callable[[Tensor, Tensor], Tensor]
    """Of distances in the space, and the positions of their rows. Finite, and never falls with distance."""
    describe: Callable[[int, float, float], dict[str, Any]]
    """Of a position, its distance and its score: the arguments of `Batch.add` after the row."""
    neighbours: int = 1
    """The distance is the mean to this many nearest covered rows."""


def distances_to(space: Space, rows: Rows, others: Rows, neighbours: int) -> Tensor:
    """(rows, neighbours): the smallest squared distances to `others`, ascending, padded with infinity."""
    least = torch.full((len(rows), neighbours), torch.inf, device=space.device)
    for start in range(0, len(others), 16_384):
        points = space.take(others[start : start + 16_384])
        least = _merge(least, _smallest(space, rows, points, neighbours))
    return least


def mean_distance(squared: Tensor) -> Tensor:
    """Over the neighbours that exist; at least one must."""
    if squared.shape[1] == 1:
        return squared[:, 0].sqrt()
    return squared.sqrt().nan_to_num(posinf=torch.nan).nanmean(1)


def pick_farthest(context: Context, space: Space, rows: Rows, objective: Objective) -> None:
    """Fill the batch from `rows`. Something must be covered already."""
    batch = context.batch
    with context.monitor.phase("diversity"):
        squared = distances_to(space, rows, context.covered, objective.neighbours)
    everything = torch.arange(len(rows), device=space.device)
    gate = Gate(batch, rows)
    covered = len(context.covered)
    while not batch.full:
        scores = objective.score(mean_distance(squared), everything)
        positions = gate.open().nonzero()[:, 0]
        if not len(positions):
            return
        bound = -torch.inf
        length = max(SHORTLIST, min(2 * batch.room, 4 * SHORTLIST))
        if len(positions) > length:
            best = scores[positions].topk(length + 1)
            positions, bound = positions[best.indices[:-1]].sort().values, float(best.values[-1])
        before = len(batch.picks)
        # While there are fewer covered rows than neighbours, a pick can raise a mean, so no bound holds.
        most = 1 if covered < objective.neighbours else batch.room
        _pick_among(context, space, rows, positions, squared[positions], objective, bound, most)
        covered += len(batch.picks) - before
        if not batch.full:
            squared = _merge(squared, distances_to(space, rows, batch.rows[before:], objective.neighbours))


def _pick_among(
    context: Context,
    space: Space,
    rows: Rows,
    positions: Tensor,
    squared: Tensor,
    objective: Objective,
    bound: float,
    most: int,
) -> None:
    batch = context.batch
    places = positions.cpu().numpy()
    points = space.take(rows[places])
    between = squared_distances(points, points)
    gate = Gate(batch, rows[places])
    closed = torch.zeros(len(places), dtype=torch.bool, device=space.device)
    # A GPU works ahead of the host, and picks past the bound are thrown away.
    stride = 1 if batch.constrained or points.is_cpu else GPU_PICKS_PER_SYNC
    left = min(most, len(places))
    while left:
        if batch.constrained:
            closed = ~gate.open()
        steps = []
        for _ in range(min(stride, left)):
            distances = mean_distance(squared)
            scores = objective.score(distances, positions).masked_fill(closed, -torch.inf)
            best = scores.argmax(0, keepdim=True)
            steps.append(torch.cat([best.double(), distances[best], scores[best]]))
            closed.index_fill_(0, best, True)
            squared = _merge(squared, between[best].T)
        for index, distance, score in torch.stack(steps).tolist():
            if score < bound or score == -torch.inf:
                return
            place = int(places[int(index)])
            batch.add(rows[place], **objective.describe(place, distance, score))
            left -= 1


def _smallest(space: Space, rows: Rows, others: Tensor, count: int) -> Tensor:
    if count == 1:
        return space.map(lambda points: nearest_squared(points, others, space.monitor), rows)[:, None]
    return space.map(lambda points: k_nearest_squared(points, others, count, space.monitor), rows)


def _merge(least: Tensor, more: Tensor) -> Tensor:
    if least.shape[1] == 1:
        return torch.minimum(least, more)
    return torch.cat([least, more], 1).topk(least.shape[1], largest=False).values
