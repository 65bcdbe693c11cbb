"""The options that every strategy takes. As a batch grows, each only ever rules more rows out."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.catalog.base import Params
from nextpick_engine.errors import MissingInput, SelectionError
from nextpick_engine.models.tasks.base import Items
from nextpick_engine.numerics.blocks import block_rows, map_blocks
from nextpick_engine.numerics.distances import argmin_rows, squared_norms, tile_shape
from nextpick_engine.numerics.products import products
from nextpick_engine.numerics.space import Space
from nextpick_engine.pool import Mask, Numbers, Rows

ROUNDING = 2e-5
"""The most that a squared distance by a product is off, as a share of the two squared norms."""


class Constraint(Protocol):
    def allows(self, rows: Rows, since: int | None) -> Mask:
        """Which rows could join the batch. With `since`, all could when it had that many picks."""

    def record(self, row: int) -> None: ...


class Budget:
    def __init__(self, costs: Numbers, total: float) -> None:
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

        self._level = bisect_right(range(int(self._taken.max()) + room + 1), room, key=added) - 1
        self._spare = room - added(self._level)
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
    """No pick closer than `distance`, in the caller's units, to a covered row or to another pick.

    Products clear the rows that are plainly far enough. Differences of the caller's own values decide the
    rest, so a row's verdict does not depend on which rows it is measured with.
    """

    def __init__(self, space: Space, distance: float, covered: Rows) -> None:
        self._space = space
        # Embeddings arrive as float32, in which 0.5 − 0.4 is a little less than 0.1.
        self._least = distance * (1 - 1e-6)
        self._limit = min(max(distance / space.scale, 1e-18), 1e18) ** 2
        self._covered_rows, self._covered = covered, space.take(covered)
        self._pick_rows: list[int] = []
        self._picks = self._covered.new_empty(64, space.width)

    def allows(self, rows: Rows, since: int | None) -> Mask:
        space, start, count = self._space, since or 0, len(self._pick_rows)
        others = [(np.array(self._pick_rows[start:], np.int64), self._picks[start:count])]
        if since is None:
            others.append((self._covered_rows, self._covered))
        width = tile_shape(space.device)[1]
        tiles = [
            (some[at : at + width], points[at : at + width])
            for some, points in others
            for at in range(0, len(some), width)
        ]
        size = block_rows(space.device, space.width)
        return map_blocks(lambda b: self._clear(rows[b], tiles), len(rows), size, space.monitor).cpu().numpy()

    def record(self, row: int) -> None:
        count = len(self._pick_rows)
        if count == len(self._picks):
            self._picks = torch.cat([self._picks, self._picks])
        self._picks[count] = self._space.take(np.array([row]))[0]
        self._pick_rows.append(row)

    def _clear(self, rows: Rows, tiles: list[tuple[Rows, Tensor]]) -> Tensor:
        points = self._space.take(rows)
        limits = self._limit - (1 - ROUNDING) * squared_norms(points)
        clear = torch.ones(len(points), dtype=torch.bool, device=points.device)
        for others, tile in tiles:
            self._space.monitor.tick()
            floors = products(points, -2 * tile, (1 - ROUNDING) * squared_norms(tile))
            doubtful = (clear & (floors.amin(1) < limits)).nonzero()[:, 0]
            if len(doubtful):
                excess = floors[doubtful] - limits[doubtful, None]
                clear[doubtful] = self._clear_exactly(rows[doubtful.cpu().numpy()], others, excess)
        return clear

    def _clear_exactly(self, rows: Rows, others: Rows, excess: Tensor) -> Tensor:
        """`excess` is (rows, others), and negative where a pair may be too close."""
        raw = self._space.raw
        points = raw(rows).double()
        # Most doubtful rows are too close to the one that looks nearest.
        nearest = raw(others[argmin_rows(excess).cpu().numpy()])
        clear: Tensor = torch.linalg.vector_norm(points - nearest, dim=1) >= self._least
        left = clear.nonzero()[:, 0]
        if len(left):
            rivals = raw(others[(excess[left] < 0).any(0).cpu().numpy()]).double()
            distances = torch.cdist(points[left], rivals, compute_mode="donot_use_mm_for_euclid_dist")
            clear[left] = distances.amin(1) >= self._least
        return clear


def constraints_of(
    items: Items,
    params: Params,
    space: Callable[[], Space],
    predicted_classes: Callable[[Rows], Rows],
    warn: Callable[[str], None],
) -> list[Constraint]:
    """Those that the parameters ask for. One that the pool cannot serve is left out, with a warning."""
    constraints: list[Constraint] = []
    budget = None if params.budget is None else Budget(_costs(items), params.budget)
    if budget is not None:
        constraints.append(budget)
    if params.balance_by is not None:
        try:
            constraints.append(Balance(_groups(items, params.balance_by, predicted_classes), budget))
        except MissingInput as missing:
            warn(f"{missing}, so the batch was not balanced by predicted class.")
    if params.min_distance > 0:
        try:
            covered = np.concatenate([items.pool.labelled, items.pool.pending])
            constraints.append(Spacing(space(), params.min_distance, covered))
        except MissingInput as missing:
            warn(f"{missing}, so min_distance was not applied.")
    return constraints


def _costs(items: Items) -> Numbers:
    """For each row of the pool: the caller's, or else its number of tokens, or else 1."""
    tokens, given, count = items.pool.token_probabilities, items.pool.costs, items.row_count
    default = np.ones(count) if tokens is None else np.maximum(tokens.counts[:count], 1.0)
    return default if given is None else np.where(np.isnan(given[:count]), default, given[:count])


def _groups(items: Items, balance_by: str, predicted_classes: Callable[[Rows], Rows]) -> Rows:
    pool = items.pool
    if balance_by == "predicted_class":
        values = predicted_classes(pool.candidates)
    elif pool.groups is None:
        raise SelectionError(f"The pool has no groups for balance_by={balance_by!r}.")
    else:
        values = pool.groups[pool.candidates]
    groups = np.zeros(items.row_count, np.int64)
    groups[pool.candidates] = np.unique(values, return_inverse=True)[1]
    return groups
