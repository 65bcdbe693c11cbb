"""The candidates' kernel density, summed exactly only for those that can still be picked."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.context import Context
from nextpick_engine.numerics.cell_kde import BLOCK_VALUES, CellDensity
from nextpick_engine.numerics.kde import KernelDensity
from nextpick_engine.numerics.space import Space
from nextpick_engine.pool import Numbers, Rows

PROBES = 1024
COVERAGE = 0.97
"""The share of the probes whose exact density the raised estimate reaches."""


class CandidateDensity:
    """`values` are log densities in the caller's units: a likely upper bound until they are refined."""

    def __init__(self, context: Context, space: Space, density: KernelDensity, *, screen: bool) -> None:
        self._rows, self._space, self._density = context.candidates, space, density
        self._units = space.width * math.log(space.scale)
        self.exact = np.full(len(self._rows), not screen)
        with context.monitor.phase("kde"):
            if not screen:
                self.values = space.map(density.log_density, self._rows, progress=True) - self._units
                return
            estimates = self._estimates(context) - self._units
            probes = context.sample(np.arange(len(self._rows)), PROBES, None)
            exact = self._exact(probes)
            self.values = estimates + (exact - estimates[probes]).quantile(COVERAGE).clamp_min(0)
            self.values[probes], self.exact[probes] = exact, True

    @cached_property
    def on_host(self) -> Numbers:
        return self.values.cpu().numpy()

    def refine(self, positions: Rows) -> Rows:
        """Sum those candidates' densities exactly, and give the positions that this changed."""
        rough: Rows = positions[~self.exact[positions]]
        if len(rough):
            with self._space.monitor.phase("kde"):
                self.values[rough] = self._exact(rough)
            self.exact[rough] = True
            vars(self).pop("on_host", None)
        return rough

    def refine_best(self, count: int, penalties: Tensor | float = 0) -> None:
        """Until the `count` highest values, less their penalties, are exact."""
        count = min(count, len(self._rows))
        while len(self.refine(torch.topk(self.values - penalties, count).indices.cpu().numpy())):
            pass

    def _estimates(self, context: Context) -> Tensor:
        """A GPU does better with a few large products than with one for each cell."""
        if context.device.type != "cpu":
            return self._space.map(self._density.rough_log_density, self._rows, progress=True)
        cells = CellDensity(self._density, context.rng, context.monitor)
        size = max(PROBES, BLOCK_VALUES // max(self._space.width, 64))
        return self._space.map(cells.log_density, self._rows, progress=True, size=size)

    def _exact(self, positions: Rows) -> Tensor:
        return self._space.map(self._density.log_density, self._rows[positions]) - self._units
