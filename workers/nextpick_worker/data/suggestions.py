"""A pool's suggestions as a job sees them."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from nextpick_engine.pool import Floats, Mask, Rows


@dataclass(frozen=True)
class Suggested:
    """One entry for each row and source."""

    rows: Rows
    sources: NDArray[Any]
    labels: NDArray[Any]
    """As the engine takes them."""
    confidences: Floats
    """NaN where the source gave none."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Mask | Rows) -> Self:
        return type(self)(self.rows[which], self.sources[which], self.labels[which], self.confidences[which])
