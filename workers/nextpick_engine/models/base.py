"""What the heads have in common, whatever their task."""

from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.pool import Rows


@dataclass(frozen=True)
class Labelled:
    """What a model learns from."""

    points: Tensor
    """Centred and scaled, as a `Space` gives them."""
    labels: NDArray[Any]
    """For each point a class index, a boolean row of classes, or a number."""
    class_count: int = 0
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    monitor: Monitor = field(default_factory=Monitor)


class Head(Protocol):
    """A model that is quick enough to fit anew for every selection."""

    @classmethod
    def affordable(cls, labels: NDArray[Any], class_count: int, width: int, rng: np.random.Generator) -> Rows:
        """Positions in `labels`: all of them, or a sample where there are very many."""

    @classmethod
    def fit(cls, data: Labelled) -> Self: ...
