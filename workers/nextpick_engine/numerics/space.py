"""The items as points, centred and scaled so that distances by matrix products keep their digits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import block_rows
from nextpick_engine.numerics.storage import Pass, Reader, SplitReader, run_pass
from nextpick_engine.pool import Floats, Rows

SUBSAMPLE_ROWS = 2048
OUTLIER_RATIO = 1e3
LARGEST_COORDINATE = 1e7


def subsample(rows: Rows, count: int = SUBSAMPLE_ROWS) -> Rows:
    """At most `count` rows, evenly spaced."""
    return rows[:: max(1, -(-len(rows) // count))]


def centre_and_scale(points: Tensor) -> tuple[Tensor, float]:
    """The mean, and the root mean square distance from it. Wild outliers count towards neither."""
    points = points.double()
    away = torch.linalg.vector_norm(points - points[:: len(points) // 32 + 1].median(0).values, dim=1)
    if not away.any():
        return points[0].float(), 1.0
    typical = away <= OUTLIER_RATIO * away[away > 0].median()
    points = points if typical.all() else points[typical]
    centre = points.mean(0)
    scale = float(torch.linalg.vector_norm(points - centre)) / len(points) ** 0.5
    return centre.float(), max(scale, 1e-37)


def standardise_(points: Tensor, centre: Tensor, scale: float) -> Tensor:
    # The clamp keeps the squares of a wild outlier finite.
    return points.sub_(centre).mul_(1 / scale).clamp_(-LARGEST_COORDINATE, LARGEST_COORDINATE)


def unit_length(points: Tensor) -> Tensor:
    """Each row over its length, however large or small. A row of zeros stays as it is."""
    points = points / points.abs().amax(1, keepdim=True).clamp_min(1e-37)
    return points.div_(torch.linalg.vector_norm(points, dim=1, keepdim=True).clamp_min(1e-12))


class Space:
    """Points with mean 0 and mean squared length 1, read on demand.

    A distance here times `scale` is that distance in the caller's units.
    """

    def __init__(self, read: Reader, rows: Rows, monitor: Monitor) -> None:
        self.raw = read
        self.monitor = monitor
        self._rows = rows
        self.centre, self.scale = centre_and_scale(read(subsample(rows)))
        self.width = len(self.centre)
        self.device = self.centre.device

    def take(self, rows: Rows) -> Tensor:
        """All those points at once, so ask for a sample."""
        return self.map(lambda points: points, rows)

    def place(self, vectors: Floats) -> Tensor:
        """The points of vectors that are no items, such as those of the classes' names."""
        return standardise_(
            torch.tensor(vectors, dtype=torch.float32, device=self.device), self.centre, self.scale
        )

    def map(
        self,
        compute: Callable[[Tensor], Tensor],
        rows: Rows,
        *,
        progress: bool = False,
        size: int | None = None,
    ) -> Tensor:
        """Join `compute(points)` over blocks of any number of rows."""
        of_raw = composed(partial(standardise_, centre=self.centre, scale=self.scale), compute)
        work = Pass(of_raw, size or block_rows(self.device, self.width), progress)
        return run_pass(self.raw, work, rows, self.monitor).to(self.device)

    def nearest_by_cosine(self, rows: Rows, others: Rows, count: int) -> Rows:
        """(rows, count): positions in `others`, the nearest first. `others` must be few enough to hold."""
        directions, count = unit_length(self.take(others)), min(count, len(others))

        def nearest(points: Tensor) -> Tensor:
            return (unit_length(points) @ directions.T).topk(count).indices

        return self.map(nearest, rows, size=block_rows(self.device, len(others))).cpu().numpy()

    @property
    def is_split(self) -> bool:
        return isinstance(self.raw, SplitReader)

    def transformed(self, transform: Callable[[Tensor], Tensor]) -> "Space":
        """The space of `transform(the caller's own vectors)`, such as `unit_length`."""
        raw = self.raw

        def read(rows: Rows) -> Tensor:
            return transform(raw(rows))

        if not isinstance(raw, SplitReader):
            return Space(read, self._rows, self.monitor)

        def split(work: Pass, rows: Rows) -> Tensor | None:
            return raw.split(replace(work, compute=composed(transform, work.compute)), rows)

        return Space(SplitReader(read, split), self._rows, self.monitor)


def composed(
    first: Callable[[Tensor], Tensor], then: Callable[[Tensor], Tensor]
) -> Callable[[Tensor], Tensor]:
    """Unlike a lambda, it can be sent to other workers."""
    return partial(_after, first, then)


def _after(first: Callable[[Tensor], Tensor], then: Callable[[Tensor], Tensor], raw: Tensor) -> Tensor:
    return then(first(raw))
