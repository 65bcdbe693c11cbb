"""Greedy picking by a score that grows with the distance from everything covered so far.

Measuring a row against more covered rows can only lower its score. So a row is measured only until it falls
behind the leaders, and picks are made among a shortlist while its best beats every other row's last score.
The picks are those of the plain algorithm, which measures every row against everything.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.batch import AllowedRows
from nextpick_engine.context import Context
from nextpick_engine.numerics.distances import k_nearest_squared, nearest_squared, squared_distances
from nextpick_engine.numerics.space import Space
from nextpick_engine.pool import Rows

SHORTLIST = 1024
FIRST_STAGE = 128
"""Covered rows that every row is measured against. More than any number of neighbours."""
COVERED_BLOCK = 16_384
GPU_PICKS_PER_SYNC = 32


@dataclass(frozen=True)
class Objective:
    score: Callable[[Tensor, Tensor], Tensor]
    """Of distances in the space, and the positions of their rows. Finite, and never falls with distance."""
    describe: Callable[[int, float, float], dict[str, Any]]
    """Of a position, its distance and its score: the arguments of `BatchBuilder.add` after the row."""
    neighbours: int = 1
    """The distance is the mean to this many nearest covered rows."""
    refine: Callable[[Rows], Rows] = lambda positions: positions[:0]
    """For a score that starts as an upper bound: makes it exact at those positions, and gives the changed."""


def distances_to(space: Space, rows: Rows, others: Rows, neighbours: int) -> Tensor:
    """(rows, neighbours): the smallest squared distances to `others`, ascending, padded with infinity."""
    least = torch.full((len(rows), neighbours), torch.inf, device=space.device)
    for start in range(0, len(others), COVERED_BLOCK):
        points = space.take(others[start : start + COVERED_BLOCK])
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
    # Shuffled so that the first stages rule out rows from all over the pool.
    bounds = _Bounds(space, rows, objective, np.random.default_rng(0).permutation(context.covered))
    allowed_rows = AllowedRows(batch, rows)
    while not batch.full:
        bounds.scores[allowed_rows.closed()] = -np.inf
        with context.monitor.phase("diversity"):
            positions, bound = bounds.shortlist(batch.room)
        if not len(positions):
            return
        before = len(batch.picks)
        # While there are fewer covered rows than neighbours, a pick can raise a mean, so no bound holds.
        most = 1 if len(bounds.covered) < objective.neighbours else batch.room
        _pick_among(context, bounds, positions, bound, most)
        bounds.covered = np.concatenate([bounds.covered, batch.rows[before:]])


def pick_top(context: Context, space: Space, rows: Rows, objective: Objective) -> None:
    """Like `pick_farthest`, but a pick changes no score."""
    with context.monitor.phase("diversity"):
        distances = mean_distance(distances_to(space, rows, context.covered, objective.neighbours))
    everyone, leaders = torch.arange(len(rows), device=space.device), min(len(rows), context.batch.room)
    while True:
        current = objective.score(distances, everyone)
        if not len(objective.refine(current.topk(leaders).indices.cpu().numpy())):
            break
    scores = current.cpu().numpy()
    order = np.argsort(-scores, kind="stable")
    lengths, scores = distances.cpu().numpy()[order], scores[order]
    context.batch.offer_in_order(
        rows[order],
        lambda rank: objective.describe(int(order[rank]), float(lengths[rank]), float(scores[rank])),
    )


class _Bounds:
    """For each row, its score against the first `seen` covered rows; −∞ once it cannot be picked."""

    def __init__(self, space: Space, rows: Rows, objective: Objective, covered: Rows) -> None:
        self.space, self.rows, self.objective, self.covered = space, rows, objective, covered
        self.squared = torch.full((len(rows), objective.neighbours), torch.inf, device=space.device)
        self.scores = np.full(len(rows), np.inf)
        self.seen = np.zeros(len(rows), np.int64)

    def shortlist(self, room: int) -> tuple[Rows, float]:
        """The positions of the best rows, fully measured, and a score that no other row beats."""
        total = len(self.covered)
        live = np.flatnonzero(self.scores > -np.inf)
        if not len(live):
            return live, -np.inf
        first = min(total, FIRST_STAGE)
        self._measure(live[self.seen[live] < self.objective.neighbours], first)
        length = min(max(SHORTLIST, 2 * room), 2 * SHORTLIST)
        leaders = self._best(live, length)
        self._measure(leaders, total)
        self._refine(leaders)
        bound = self.scores[self._best(leaders, max(SHORTLIST // 4, 2 * room))].min()
        stage = first
        while len(live := live[self.scores[live] >= bound]) and self.seen[live].min() < total:
            stage = min(total, max(3 * stage, int(self.seen[live].min()) * 3))
            self._measure(live, stage)
        while self._refine(best := self._best(live, length)):
            live = live[self.scores[live] >= bound]
        return np.sort(best), bound if len(best) == len(live) else self.scores[best].min()

    def _refine(self, positions: Rows) -> bool:
        changed = self.objective.refine(positions)
        if len(changed):
            index = torch.as_tensor(changed, device=self.space.device)
            self.scores[changed] = (
                self.objective.score(mean_distance(self.squared[index]), index).cpu().numpy()
            )
        return len(changed) > 0

    def _best(self, positions: Rows, count: int) -> Rows:
        if len(positions) <= count:
            return positions
        return positions[np.argpartition(-self.scores[positions], count)[:count]]

    def _measure(self, positions: Rows, stage: int) -> None:
        positions = positions[self.seen[positions] < stage]
        starts = self.seen[positions]
        if self.objective.neighbours == 1 and len(positions):
            # A minimum can take a row twice, so groups may start early. That keeps them few.
            starts = np.maximum(stage - 2 ** np.ceil(np.log2(stage - starts)).astype(np.int64), starts.min())
        for start in np.unique(starts):
            group = positions[starts == start]
            index = torch.as_tensor(group, device=self.space.device)
            more = distances_to(
                self.space, self.rows[group], self.covered[start:stage], self.squared.shape[1]
            )
            self.squared[index] = squared = _merge(self.squared[index], more)
            self.scores[group] = self.objective.score(mean_distance(squared), index).cpu().numpy()
        self.seen[positions] = stage


def _pick_among(context: Context, bounds: _Bounds, positions: Rows, bound: float, most: int) -> None:
    batch, objective, rows = context.batch, bounds.objective, bounds.rows[positions]
    points = bounds.space.take(rows)
    index = torch.as_tensor(positions, device=points.device)
    squared, between = bounds.squared[index], squared_distances(points, points)
    allowed_rows = AllowedRows(batch, rows)
    closed = torch.zeros(len(rows), dtype=torch.bool, device=points.device)
    # A GPU works ahead of the host, and its picks past the bound are thrown away.
    stride = 1 if batch.constrained or points.is_cpu else GPU_PICKS_PER_SYNC
    most, made = min(most, len(rows)), 0
    while made < most:
        if batch.constrained:
            closed = torch.as_tensor(allowed_rows.closed(), device=points.device)
        steps = []
        for _ in range(min(stride, most - made)):
            distances = mean_distance(squared)
            scores = objective.score(distances, index).masked_fill(closed, -torch.inf)
            best = scores.argmax(0, keepdim=True)
            steps.append(torch.cat([best.double(), distances[best], scores[best]]))
            closed.index_fill_(0, best, True)
            squared = _merge(squared, between[best].T)
        for place, distance, score in torch.stack(steps).tolist():
            # The first pick is the best by construction, even if rounding says otherwise.
            if score == -torch.inf or (made and score < bound):
                return
            batch.add(rows[int(place)], **objective.describe(int(positions[int(place)]), distance, score))
            made += 1


def _smallest(space: Space, rows: Rows, others: Tensor, count: int) -> Tensor:
    if count == 1:
        return space.map(partial(nearest_squared, others=others, monitor=space.monitor), rows)[:, None]
    return space.map(partial(k_nearest_squared, others=others, count=count, monitor=space.monitor), rows)


def _merge(least: Tensor, more: Tensor) -> Tensor:
    if least.shape[1] == 1:
        return torch.minimum(least, more)
    return torch.cat([least, more], 1).topk(least.shape[1], largest=False).values
