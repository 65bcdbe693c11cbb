"""The default: cover the items that the model is unsure of, on a sample that favours them."""

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.catalog import Params
from nextpick_engine.context import Context
from nextpick_engine.errors import MissingInput
from nextpick_engine.herding import cover, in_stages
from nextpick_engine.pool import Rows

SCORED = 100_000
TARGETS = 3000
CANDIDATES = 6000


def select(context: Context, params: Params) -> None:
    try:
        context.require_predictions()
    except MissingInput as missing:
        context.space()
        context.warn(f"{missing}, so auto covered the pool without regard to uncertainty.")
    in_stages(context, lambda rows, count: _stage(context, rows, count))


def _stage(context: Context, rows: Rows, count: int) -> None:
    space = context.space()
    rows = context.sample(rows, SCORED)
    need = (
        np.ones(len(rows)) if context.predictions is None else context.uncertainty(rows).cpu().numpy() + 1e-9
    )
    targets, weights = _draw(context, rows, need, TARGETS)
    candidates, _ = _draw(context, rows, need, CANDIDATES)
    cover(context, space, space.take(targets), weights, candidates, count=count)


def _draw(context: Context, rows: Rows, need: np.ndarray, count: int) -> tuple[Rows, Tensor]:
    """Priority sampling: `count` rows, and weights whose sum over any set estimates that set's need."""
    if len(rows) > count:
        priority = need / (1 - context.rng.random(len(rows)))
        order = np.argpartition(-priority, count)
        kept = np.sort(order[:count])
        rows, need = rows[kept], np.maximum(need[kept], priority[order[count]])
    return rows, torch.as_tensor(need, dtype=torch.float32, device=context.device)
