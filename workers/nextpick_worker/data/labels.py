"""A pool's labels and suggestions as a job sees them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.tasks import TASK_SPECS
from nextpick_engine.models.learner.inputs import Suggestions
from nextpick_engine.pool import Mask, Rectangle, Rows
from nextpick_engine.tasks import TASKS
from nextpick_server.tasks.task import Label


@dataclass(frozen=True)
class Labels:
    by_row: dict[int, Label]
    """Each labelled item's consensus, in the order in which the items got it."""
    retired: Rows
    retracted: Rows
    arms: dict[int, str]
    """Of the rows that were ever picked, labelled yet or not. Without a holdout, `active` is left out."""
    row_count: int

    def mask(self, arm: str | None = None) -> Mask:
        """The labelled rows, or else those of an arm."""
        chosen = self.by_row if arm is None else (row for row, own in self.arms.items() if own == arm)
        mask, rows = np.zeros(self.row_count, bool), np.fromiter(chosen, np.int64)
        mask[rows[rows < self.row_count]] = True
        return mask


@dataclass(frozen=True)
class Suggested(Suggestions):
    """One entry for each row and source."""

    sources: NDArray[Any]


def encode(task: str, labels: Sequence[Label], classes: Sequence[str]) -> NDArray[Any] | None:
    """Labels as the engine's models take them. None for a task whose labels are not of whole items."""
    if not TASK_SPECS[task].labels_whole_items:
        return None
    own = TASKS[task](classes)
    return own.targets(own.encode(labels))


def rectangles(regions: Label) -> list[Rectangle]:
    return [(region["x"], region["y"], region["width"], region["height"]) for region in regions]


def as_box(rectangle: Iterable[float]) -> dict[str, Any]:
    return dict(zip(("x", "y", "width", "height"), rectangle, strict=True))
