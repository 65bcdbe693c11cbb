"""Labels with weights and groups, and the two ways of predicting each without its group."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.pool import Rows

FOLDS = 5


@dataclass(frozen=True)
class Targets:
    values: Tensor
    """For each label a one-hot row, a row of zeros and ones, or a standardised number."""
    weights: Tensor
    groups: Rows
    """For each label, the position of the first in its group."""

    @classmethod
    def independent(cls, values: Tensor) -> Self:
        return cls(values, values.new_ones(len(values)), np.arange(len(values)))

    def __len__(self) -> int:
        return len(self.values)

    def first(self, count: int) -> "Targets":
        return Targets(self.values[:count], self.weights[:count], self.groups[:count])

    def cpu(self) -> "Targets":
        return Targets(self.values.cpu(), self.weights.cpu(), self.groups)

    def folds(self) -> Rows:
        """Each label's fold. Groups are dealt out by class, so that no fold takes all of a rare one."""
        firsts, groups = np.unique(self.groups, return_inverse=True)
        classes = self.values.argmax(1).cpu().numpy()[firsts]
        folds: Rows = classes.argsort(kind="stable").argsort()[groups] % FOLDS
        return folds

    def left_out_residuals(
        self, slopes: Tensor, diagonal: Tensor, block: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """The residuals that a ridge regression would leave if each group were left out in turn.

        Its least loss is a quadratic form yᵀGy, and `slopes` is Gy. A group g gets (G_gg)⁻¹(Gy)_g (Rifkin and
        Lippert 2007). `diagonal` is G's, and `block` gives G's rows and columns at some positions.
        """
        residuals = slopes / diagonal[:, None]
        if self._grouped is not None:
            positions, together = self._grouped
            residuals[positions] = torch.linalg.solve(block(positions) * together, slopes[positions])
        return residuals

    @cached_property
    def _grouped(self) -> tuple[Tensor, Tensor] | None:
        """The labels that are not alone in their groups, and which pairs of them share one."""
        positions = np.flatnonzero(np.bincount(self.groups)[self.groups] > 1)
        if not len(positions):
            return None
        groups = torch.as_tensor(self.groups[positions], device=self.values.device)
        return torch.as_tensor(positions, device=groups.device), groups[:, None] == groups
