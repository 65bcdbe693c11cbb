"""Greedy coverage, improved by swaps.

Greedy's first picks sit between clusters, since each has to serve several. Once later picks have taken those
over, an item nearer the middle of what is left to the early pick covers more.
"""

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.batch import BatchBuilder
from nextpick_engine.context import Context
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.distances import squared_distances
from nextpick_engine.numerics.space import Space
from nextpick_engine.picking.herding import gaps_to, kernel_matrix, pick_greedily, typical_gap
from nextpick_engine.picking.reasons import explain_picks
from nextpick_engine.pool import Rows

SWEEPS = 3
RIVALS = 12


def cover_with_swaps(
    context: Context, space: Space, targets: Tensor, weights: Tensor, rows: Rows, count: int
) -> None:
    """Add `count` of the rows. `targets` are points of the space.

    It holds len(rows) × len(targets) numbers, so pass samples. The kernel's width is the typical gap that
    random picks would leave, so it narrows as labels accumulate.
    """
    points = space.take(rows)
    expected = min(count, context.batch.expected(rows))
    width = typical_gap(context, space, targets, len(context.covered) + expected)

    def cauchy(squared: Tensor) -> Tensor:
        """Its long tail lets a pick count for far items too, so the width matters less than a Gaussian's."""
        return squared.div_(width).add_(1).reciprocal_()

    similarity = kernel_matrix(context, points, targets, cauchy)
    coverage = cauchy(gaps_to(context.covered, space, targets))
    # A swap could break a constraint.
    if not context.batch.constrained:
        draft = BatchBuilder(count, [], context.device, context.monitor)
        pick_greedily(context, np.arange(len(rows)), similarity, coverage, weights, count, draft=draft)
        kept = swap_picks(draft.rows, points, targets, similarity, coverage, weights, context.monitor)
        rows, similarity = rows[kept], similarity[torch.as_tensor(kept, device=context.device)]
    first = len(context.batch.picks)
    pick_greedily(context, rows, similarity, coverage, weights, count)
    explain_picks(context, space, first, by_uncertainty=context.has_predictions())


def swap_picks(
    positions: Rows,
    points: Tensor,
    targets: Tensor,
    similarity: Tensor,
    coverage: Tensor,
    weights: Tensor,
    monitor: Monitor,
) -> Rows:
    """As many distinct positions among `points`, that cover at least as much.

    `similarity` is (points, targets), and `coverage` what each target has without the picks.
    """
    picks = torch.tensor(positions, device=points.device)
    for _ in range(SWEEPS):
        # Row i becomes the coverage without the first i picks.
        later = torch.cat([similarity[picks], coverage[None]])
        for place in reversed(range(len(picks))):
            torch.maximum(later[place], later[place + 1], out=later[place])
        shares = (similarity[picks] == later[0]) * weights
        middles = shares @ targets / shares.sum(1, keepdim=True).clamp_min(1e-30)
        nearest = squared_distances(middles, points).topk(min(RIVALS, len(points)), largest=False).indices
        earlier = coverage
        # No value is read here, so that a GPU is never waited for. A tie keeps the pick, which comes first.
        for place, rivals in enumerate(torch.cat([picks[:, None], nearest], 1)):
            monitor.tick()
            others = torch.maximum(earlier, later[place + 1])
            gains = similarity.index_select(0, rivals).sub_(others).clamp_min_(0) @ weights
            gains[1:].masked_fill_((rivals[1:, None] == picks).any(1), -1)
            best = rivals.index_select(0, gains.argmax(0, keepdim=True))
            picks[place : place + 1] = best
            earlier = torch.maximum(earlier, similarity.index_select(0, best)[0])
    return picks.cpu().numpy()
