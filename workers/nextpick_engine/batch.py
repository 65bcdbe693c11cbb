"""The batch being picked. Every strategy adds to it through the same constraints."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.constraints import Balance, Budget, Constraint
from nextpick_engine.monitor import Monitor
from nextpick_engine.pool import Mask, Rows
from nextpick_engine.ranking import Pick

OFFER_BLOCK = 256


class BatchBuilder:
    def __init__(
        self, size: int, constraints: list[Constraint], device: torch.device, monitor: Monitor
    ) -> None:
        self.size = size
        self.picks: list[Pick] = []
        self.constrained = bool(constraints)
        """If not, any row can be added once, and a strategy may work ahead without asking."""
        self.device = device
        self._constraints = constraints
        self._monitor = monitor
        self._picked: set[int] = set()
        self._budget = next((c for c in constraints if isinstance(c, Budget)), None)

    @property
    def room(self) -> int:
        """The most picks that can still be added."""
        return self.size - len(self.picks)

    @property
    def full(self) -> bool:
        return self.room == 0

    @property
    def rows(self) -> Rows:
        return np.array([pick.row for pick in self.picks], np.int64)

    def costs(self, rows: Rows) -> Tensor:
        """What to divide the rows' gains by: their costs under a budget, otherwise 1."""
        if self._budget is None:
            return torch.ones(len(rows), device=self.device)
        return torch.as_tensor(self._budget.costs[rows], dtype=torch.float32, device=self.device)

    def expected(self, rows: Rows) -> int:
        """About how many more of these rows will fit: for strategies that plan a batch before they pick."""
        if self._budget is None:
            return self.room
        mean_cost = float(self._budget.costs[rows].mean())
        return max(1, round(min(self.room, float(self._budget.left) / mean_cost)))

    def allows(self, rows: Rows, since: int | None = None) -> Mask:
        """Which rows could be added now. With `since`, all could when the batch had that many picks."""
        picked = [pick.row for pick in self.picks[since or 0 :]]
        return _narrow(~np.isin(rows, picked), rows, self._constraints, since)

    def add(self, row: int, score: float, reason: str, **figures: Any) -> None:
        """Add a row that is known to be allowed. `figures` go into its explanation."""
        self._monitor.tick(len(self.picks) / self.size)
        self.picks.append(Pick(int(row), float(score), {"reason": reason, **figures}))
        self._picked.add(int(row))
        for constraint in self._constraints:
            constraint.record(row)

    def offer(self, row: int, score: float, reason: str, **figures: Any) -> bool:
        """Add the row if it is allowed. A row that is refused stays refused."""
        if self.full or row in self._picked:
            return False
        if not all(constraint.allows(np.array([row]), None)[0] for constraint in self._constraints):
            self._monitor.tick()
            return False
        self.add(row, score, reason, **figures)
        return True

    def offer_in_order(self, rows: Rows, describe: Callable[[int], dict[str, Any]]) -> None:
        """Add distinct rows in turn where allowed. `describe(position)` gives `add` its arguments."""
        start, length = 0, OFFER_BLOCK
        while start < len(rows) and not self.full:
            self._monitor.tick()
            positions = start + np.flatnonzero(self.allows(rows[start : start + length]))
            # Long stretches while all is refused; short ones while picks keep changing what is allowed.
            start = start + length if len(positions) <= OFFER_BLOCK else int(positions[OFFER_BLOCK])
            length = 2 * length if len(positions) < OFFER_BLOCK // 2 else max(OFFER_BLOCK, length // 2)
            positions = positions[:OFFER_BLOCK]
            while len(positions) and not self.full:
                self.add(rows[positions[0]], **describe(int(positions[0])))
                positions = positions[1:]
                if self.constrained:
                    positions = positions[self.allows(rows[positions], len(self.picks) - 1)]

    def take_best(self, rows: Rows, scores: Tensor, reason: str, **figures: Tensor) -> None:
        """Add rows by falling score; the earlier row wins a tie. `figures` have a value for each row."""
        values = scores.cpu().numpy()
        columns = {name: column.cpu().numpy() for name, column in figures.items()}
        order = np.arange(len(rows))
        if not self.constrained and (wanted := self.size) < len(rows):
            order = np.flatnonzero(values >= np.partition(values, -wanted)[-wanted])
        order = order[np.argsort(-values[order], kind="stable")]

        def describe(position: int) -> dict[str, Any]:
            index = order[position]
            own = {name: column[index].item() for name, column in columns.items()}
            return {"score": values[index], "reason": reason, **own}

        self.offer_in_order(rows[order], describe)

    def begin_pass(self, rows: Rows, *, measure: bool) -> Rows:
        """Share the room left among the groups that can still use it, and give the rows worth considering.

        Only `measure` applies `min_distance` here, since that reads every row.
        """
        if not self.picks and not self.constrained:
            return rows
        balance = next((c for c in self._constraints if isinstance(c, Balance)), None)
        binding = [c for c in self._constraints if c is self._budget or (measure and c is not balance)]
        rows = rows[_narrow(~np.isin(rows, self.rows), rows, binding, None)]
        if balance is None or not len(rows):
            return rows
        balance.share_out(rows, self.room)
        return rows[balance.allows(rows, None)]


class AllowedRows:
    """Which of some rows the batch still allows, kept up to date as it grows: for greedy strategies."""

    def __init__(self, batch: BatchBuilder, rows: Rows) -> None:
        self._batch = batch
        self._rows = rows
        self._open = np.ones(len(rows), bool)
        self._seen: int | None = None

    def closed(self) -> Mask:
        if self._seen != len(self._batch.picks):
            self._open[self._open] = self._batch.allows(self._rows[self._open], self._seen)
            self._seen = len(self._batch.picks)
        return ~self._open


def _narrow(allowed: Mask, rows: Rows, constraints: list[Constraint], since: int | None) -> Mask:
    for constraint in constraints:
        allowed[allowed] = constraint.allows(rows[allowed], since)
    return allowed
