"""The options that every strategy takes. As a batch grows, each only ever rules more rows out."""

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextpick_engine.distances import squared_distances, squared_norms, tile_shape
from nextpick_engine.pool import Rows
from nextpick_engine.space import Space

Mask = NDArray[np.bool_]


class Constraint(Protocol):
    def allows(self, rows: Rows, since: int | None) -> Mask:
        """Which rows could join the batch. With `since`, all could when it had that many picks."""

    def record(self, row: int) -> None: ...


class Budget:
    def __init__(self, costs: NDArray[np.float64], total: float) -> None:
        self.costs = costs
        self.left = total
        # Costs arrive as float32, in which ten times 0.1 is a little more than 1.
        self._slack = total * 1e-7

    def allows(self, rows: Rows, since: int | None) -> Mask:
        return self.costs[rows] <= self.left + self._slack

    def record(self, row: int) -> None:
        self.left -= self.costs[row]


class Balance:
    """Equal shares of the picks, and of any budget. What a group cannot use goes to the rest."""

    def __init__(self, groups: Rows, budget: Budget | None) -> None:
        self.groups = groups
        self._budget = budget
        self._taken = np.zeros(groups.max() + 1, np.int64)
        self._spent = np.zeros(len(self._taken))
        self._level = self._spare = 0
        self._allowance = np.inf

    def share_out(self, rows: Rows, room: int) -> None:
        """Let every group reach `level` picks, and `spare` of them one more, to just fill `room`."""
        available = np.bincount(self.groups[rows], minlength=len(self._taken))

        def added(level: int) -> int:
            return int(np.clip(level - self._taken, 0, available).sum())

        low, high = 0, int(self._taken.max()) + room
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if added(middle) <= room else (low, middle - 1)
        self._level, self._spare = low, room - added(low)
        if self._budget is not None:
            below = (available > 0) & (self._taken < self._level + (self._spare > 0))
            self._allowance = (self._spent[below].sum() + self._budget.left) / max(below.sum(), 1)

    def allows(self, rows: Rows, since: int | None) -> Mask:
        groups = self.groups[rows]
        return (self._taken[groups] < self._level + (self._spare > 0)) & (
            self._spent[groups] < self._allowance
        )

    def record(self, row: int) -> None:
        group = self.groups[row]
        self._taken[group] += 1
        if self._taken[group] > self._level:
            self._spare -= 1
        if self._budget is not None:
            self._spent[group] += self._budget.costs[row]


class Spacing:
    """No pick closer than `distance`, in the caller's units, to a covered row or to another pick."""

    def __init__(self, space: Space, distance: float, covered: Rows) -> None:
        self._space = space
        self._limit = min(max(distance / space.scale, 1e-18), 1e18) ** 2
        self._covered = space.take(covered)
        self._picks = self._covered.new_empty(64, space.width)
        self._count = 0

    def allows(self, rows: Rows, since: int | None) -> Mask:
        picks = self._picks[since or 0 : self._count]
        width = tile_shape(self._space.device)[1]
        others = [*picks.split(width), *(self._covered.split(width) if since is None else ())]
        return self._space.map(lambda points: self._clear(points, others), rows).cpu().numpy()

    def record(self, row: int) -> None:
        if self._count == len(self._picks):
            self._picks = torch.cat([self._picks, self._picks])
        self._picks[self._count] = self._space.take(np.array([row]))[0]
        self._count += 1

    def _clear(self, points: Tensor, others: list[Tensor]) -> Tensor:
        clear = torch.ones(len(points), dtype=torch.bool, device=points.device)
        for tile in filter(len, others):
            self._space.monitor.tick()
            # The product finds the nearest, but only a difference can tell a copy from a close neighbour.
            nearest = squared_distances(points, tile).argmin(1)
            clear &= squared_norms(points - tile[nearest]) >= self._limit
        return clear
