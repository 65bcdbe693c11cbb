"""One class for each item."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.errors import MissingInput
from nextpick_engine.models.softmax import SoftmaxHead
from nextpick_engine.models.tasks.base import Items, Measure, Predictions
from nextpick_engine.numerics.storage import Reader, array_reader
from nextpick_engine.pool import Floats, Pool, Rows


def uncertainty(probabilities: Tensor, measure: Measure) -> Tensor:
    """Over the last axis: 1 − (p₁ − p₂), −Σ p ln p, or 1 − p₁."""
    if measure == "entropy":
        return -(probabilities * probabilities.clamp_min(1e-30).log()).sum(-1).clamp_max(0)
    if measure == "least-confidence" or probabilities.shape[-1] == 1:
        return (1 - probabilities.amax(-1)).clamp_min(0)
    first, second = probabilities.topk(2).values.unbind(-1)
    return (1 - first + second).clamp_min(0)


def predict(items: Items) -> Predictions:
    pool = items.pool
    if pool.probabilities is not None:
        given = _caller_reader(pool, pool.probabilities, items.device)
        return Predictions("caller", lambda rows, measure: uncertainty(given(rows), measure), given)
    items.training_labels("There are no probabilities")
    head = trained_head(items)
    if head is None:
        raise MissingInput("There are no probabilities, and the built-in head needs labels of two classes")
    read = items.reader(head.predict, len(head.bias))
    return Predictions(
        "head", lambda rows, measure: uncertainty(read(rows), measure), read, partial(_of_points, head)
    )


def _of_points(head: SoftmaxHead, measure: Measure, points: Tensor) -> Tensor:
    return uncertainty(head.predict(points), measure)


def trained_head(items: Items) -> SoftmaxHead | None:
    """None without embeddings and labels of two classes."""
    pool = items.pool
    if pool.task != "classification" or pool.embeddings is None or pool.labels is None:
        return None
    return items.head(SoftmaxHead) if len(np.unique(pool.labels)) > 1 else None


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
