"""A model within a job, and what it is trained from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from nextpick_engine.pool import Floats, Rows
from nextpick_engine.tasks.base import Answers, Task

Outputs = Callable[[Rows], Any]


@dataclass
class Fitted:
    outputs: Outputs
    card: dict[str, Any]
    onnx: Callable[[], bytes]
    out_of_fold: Callable[[], tuple[Rows, Any] | None] = lambda: None
    """Rows that it learned from, and its outputs for each without that item's label or a copy's."""
    tuned: tuple[str, bytes] | None = None
    """The digest and the file of its encoder's weights."""
    rows: Rows = field(default_factory=lambda: np.zeros(0, np.int64))
    """The rows whose labels it learned."""
    is_fresh: bool = False
    """It was trained in this job."""
    version: int | None = None
    """Its number, if it is a stored version."""

    def answers_out_of_fold(self, task: Task) -> dict[int, Any]:
        """By row. It is empty for a model that has none."""
        if (found := self.out_of_fold()) is None:
            return {}
        return dict(zip(found[0].tolist(), task.decide(found[1])[0].tolist(), strict=True))


class Trainer(Protocol):
    """There is one for the vectors of whole items, and one for those of words."""

    def fit(self, rows: Rows, answers: Answers, weights: Floats | None = None) -> Fitted: ...

    def open(self, onnx: bytes, card: dict[str, Any]) -> Outputs:
        """Gives a stored model's outputs, in the pool's present classes."""
