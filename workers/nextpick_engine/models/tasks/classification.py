"""One class for each item."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.errors import MissingInput
from nextpick_engine.numerics.storage import Reader, array_reader, memoised
from nextpick_engine.pool import Floats, Pool, Rows
from nextpick_engine.tasks.base import Measure, Predictions

if TYPE_CHECKING:
    from nextpick_engine.context import Context


def uncertainty(probabilities: Tensor, measure: Measure) -> Tensor:
    """Over the last axis: 1 − (p₁ − p₂), −Σ p ln p, or 1 − p₁."""
    if measure == "entropy":
        return -(probabilities * probabilities.clamp_min(1e-30).log()).sum(-1).clamp_max(0)
    if measure == "least-confidence" or probabilities.shape[-1] == 1:
        return (1 - probabilities.amax(-1)).clamp_min(0)
    first, second = probabilities.topk(2).values.unbind(-1)
    return (1 - first + second).clamp_min(0)


def predict(context: "Context") -> Predictions:
    pool = context.pool
    if pool.probabilities is not None:
        given = _caller_reader(pool, pool.probabilities, context.device)
        return Predictions("caller", lambda rows, measure: uncertainty(given(rows), measure), given)
    head = context.head
    if head is None:
        raise MissingInput(f"There are no probabilities, and {_why_no_head(pool)}")
    space = context.space()
    read = memoised(
        lambda rows: space.map(head.probabilities, rows), context.row_count, len(head.bias), context.device
    )
    return Predictions("head", lambda rows, measure: uncertainty(read(rows), measure), read)


def _why_no_head(pool: Pool) -> str:
    if pool.embeddings is None:
        return "no embeddings to train the built-in head on"
    if not len(pool.labelled):
        return "no labels to train the built-in head on"
    return "the built-in head needs labels of two classes"


def _caller_reader(pool: Pool, probabilities: Floats, device: torch.device) -> Reader:
    """A labelled row without probabilities is certain of its label; any other such row is uniform."""
    read = array_reader(probabilities, device)

    def filled(rows: Rows) -> Tensor:
        values = read(rows)
        missing = values[:, 0].isnan().cpu().numpy()
        if missing.any():
            stand_ins = np.full((missing.sum(), values.shape[1]), 1 / values.shape[1], np.float32)
            if pool.labels is not None:
                known = np.isin(rows[missing], pool.labelled)
                labels = pool.labels[np.searchsorted(pool.labelled, rows[missing][known])]
                stand_ins[known] = labels[:, None] == np.arange(values.shape[1])
            values[torch.as_tensor(missing, device=device)] = torch.as_tensor(stand_ins, device=device)
        return values

    return filled
