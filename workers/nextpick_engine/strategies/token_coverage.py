"""What auto does where tokens have embeddings: cover the tokens that the model is unsure of.

A text's own embedding says what it is about, not which names it holds. Here the tokens are the targets, and a
text covers one as well as its nearest doubtful token does. Gains are divided by the text's length.
"""

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.catalog.regions import RegionParams
from nextpick_engine.context import Context
from nextpick_engine.models.tasks import parts
from nextpick_engine.models.tasks.base import uncertainty
from nextpick_engine.numerics.distances import nearest_squared
from nextpick_engine.numerics.space import subsample, unit_length
from nextpick_engine.picking.herding import gaussian, in_stages, kernel_matrix, pick_greedily
from nextpick_engine.pool import Rows
from nextpick_engine.strategies import auto

TARGETS, COVERED = 4000, 8000
SQUARED_WIDTH = 0.8
"""Between centred unit vectors, of which unrelated ones are a squared distance of 2 apart."""


def select(context: Context, params: RegionParams) -> None:
    tokens, vectors = map(parts.present, (context.pool.token_probabilities, context.pool.token_embeddings))
    if tokens is None or vectors is None or params.aggregate or not tokens.counts[context.candidates].any():
        auto.select(context, params)
        return
    context.diagnostics["probabilities"] = "caller"
    centre = parts.take(vectors, subsample(parts.places(vectors, context.candidates)), context.device).mean(0)

    def neediest(rows: Rows, count: int) -> tuple[Tensor, Tensor, Rows]:
        """Of the rows' most uncertain tokens: the directions, the uncertainties, and the row of each."""
        needs = uncertainty(parts.read(tokens, rows, context.device), "margin")
        needs, kept = needs.topk(min(count, len(needs)))
        at = kept.cpu().numpy()
        points = unit_length(parts.take(vectors, parts.places(vectors, rows)[at], context.device) - centre)
        return points, needs + 1e-12, np.repeat(rows, tokens.counts[rows])[at]

    def stage(rows: Rows, count: int) -> None:
        if not tokens.counts[rows].any():
            return
        targets, needs, owners = neediest(rows, TARGETS)
        gaps = nearest_squared(targets, neediest(context.covered, COVERED)[0], context.monitor)
        rows, positions = np.unique(owners, return_inverse=True)
        kernel = kernel_matrix(context, targets, targets, lambda squared: gaussian(squared, SQUARED_WIDTH))
        index = torch.as_tensor(positions, device=context.device)[:, None].expand_as(kernel)
        similarity = kernel.new_zeros((len(rows), len(targets))).scatter_reduce_(0, index, kernel, "amax")
        lengths = tokens.counts[rows] if params.budget is None else None
        pick_greedily(context, rows, similarity, gaussian(gaps, SQUARED_WIDTH), needs, count, costs=lengths)

    in_stages(context, stage)
