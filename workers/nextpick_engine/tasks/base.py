"""What a task tells the strategies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from nextpick_engine.pool import Rows
from nextpick_engine.storage import Reader

Measure = Literal["margin", "entropy", "least-confidence"]


@dataclass(frozen=True)
class Predictions:
    """The model's view of the items. Each function is called with one block of rows at a time."""

    source: Literal["caller", "head"]
    uncertainty: Callable[[Rows, Measure], Tensor]
    """Finite and not negative; higher is less certain."""
    probabilities: Reader | None = None
    """(rows, classes), where the task has one such vector for an item."""
