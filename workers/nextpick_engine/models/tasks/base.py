"""What a task tells the strategies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.errors import MissingInput
from nextpick_engine.numerics.space import survey
from nextpick_engine.numerics.storage import Reader
from nextpick_engine.pool import Rows

if TYPE_CHECKING:
    from nextpick_engine.context import Context

MOST_LABELS = 5000

Measure = Literal["margin", "entropy", "least-confidence"]


@dataclass(frozen=True)
class Predictions:
    """The model's view of the items. Each function is called with one block of rows at a time."""

    source: Literal["caller", "head"]
    uncertainty: Callable[[Rows, Measure], Tensor]
    """Finite and not negative; higher is less certain."""
    probabilities: Reader | None = None
    """(rows, classes), where the task has one such vector for an item."""


def training_set(context: "Context", missing: str) -> tuple[Tensor, Tensor]:
    """Points and labels for a multi-label or regression head. `missing` opens the refusal's sentence."""
    pool = context.pool
    if pool.embeddings is None:
        raise MissingInput(f"{missing}, and no embeddings to train the built-in head on")
    if pool.labels is None or not len(pool.labelled):
        raise MissingInput(f"{missing}, and no labels to train the built-in head on")
    kept = survey(np.arange(len(pool.labelled)), MOST_LABELS)
    labels = torch.as_tensor(pool.labels[kept], device=context.device)
    return context.space().take(pool.labelled[kept]), labels
