"""A model within a job, and what it is trained from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from nextpick_engine.pool import Rows
from nextpick_engine.tasks.base import Answers

Outputs = Callable[[Rows], Any]


@dataclass
class Fitted:
    outputs: Outputs
    card: dict[str, Any]
    onnx: Callable[[], bytes]
    out_of_fold: Callable[[], tuple[Rows, Any] | None] = lambda: None
    """Rows that it learned from, and its outputs for each without that item's label or a copy's."""


class Trainer(Protocol):
    """There is one for the vectors of whole items, and one for those of words."""

    def fit(self, rows: Rows, answers: Answers) -> Fitted: ...

    def open(self, onnx: bytes, card: dict[str, Any]) -> Outputs:
        """Of a stored model, in the pool's present classes."""
