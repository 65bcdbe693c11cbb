"""Improve greedy coverage by swaps.

Greedy's first picks sit between clusters, since each has to serve several. Once later picks have taken those
over, an item nearer the middle of what is left to the early pick covers more.
"""

import torch
from torch import Tensor

from nextpick_engine.distances import squared_distances
from nextpick_engine.monitor import Monitor
from nextpick_engine.pool import Rows

SWEEPS = 3
RIVALS = 12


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
