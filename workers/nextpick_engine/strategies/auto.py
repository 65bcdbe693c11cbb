"""The default: cover the items that the model is unsure of, on a sample that favours them.

Each target weighs as much as its uncertainty, to the power of `_sharpness`. Distances are those of
`angular_space`, and `cover_with_swaps` picks under the kernel 1 / (1 + d²/σ²).

These give no gain: a metric learned from the labels, joining the probabilities to the embedding, weights by
class, Gaussian-process variance reduction, label propagation as a second opinion, a look-ahead with the head,
and keeping only the most uncertain candidates in late rounds.
"""

import math

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.catalog import Params
from nextpick_engine.context import Context
from nextpick_engine.numerics.space import Space
from nextpick_engine.picking.herding import in_stages
from nextpick_engine.picking.swaps import cover_with_swaps
from nextpick_engine.pool import Pool, Rows
from nextpick_engine.strategies.shared.angles import angular_space

SCORED = 100_000
TARGETS = 5000
CANDIDATES = 6000
FEW_LABELS = 20
"""For each class. Up to here typical items teach most; later, those at a boundary do."""
SHARPEST = 3.0


def select(context: Context, params: Params) -> None:
    space, _ = angular_space(context)
    context.has_predictions(otherwise="auto covered the pool without regard to uncertainty")
    in_stages(context, lambda rows, count: _stage(context, space, rows, count))


def _stage(context: Context, space: Space, rows: Rows, count: int) -> None:
    rows = context.sample(rows, SCORED)
    need = np.ones(len(rows))
    if context.has_predictions():
        need = (context.uncertainty(rows).cpu().numpy().astype(float) + 1e-9) ** _sharpness(context.pool)
    target_rows, weights = _draw(context, rows, need, TARGETS)
    rows, _ = _draw(context, rows, need, CANDIDATES)
    cover_with_swaps(context, space, space.take(target_rows), weights, rows, count)


def _sharpness(pool: Pool) -> float:
    """The power of the uncertainty: 1 with few labels, and one more each time they double."""
    if pool.label_kind != "class":
        return 1.0
    plenty = len(pool.labelled) / (FEW_LABELS * max(pool.class_count, 2))
    return min(1 + math.log2(max(plenty, 1)), SHARPEST)


def _draw(context: Context, rows: Rows, need: np.ndarray, count: int) -> tuple[Rows, Tensor]:
    """Priority sampling: `count` rows, and weights whose sum over any set estimates that set's need."""
    if len(rows) > count:
        priority = need / (1 - context.rng.random(len(rows)))
        order = np.argpartition(-priority, count)
        kept = np.sort(order[:count])
        rows, need = rows[kept], np.maximum(need[kept], priority[order[count]])
    return rows, torch.as_tensor(need / need.max(), dtype=torch.float32, device=context.device)
