"""Greedy coverage on a GPU, where scoring every candidate again costs less than waiting for the host."""

import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import block_rows, map_blocks


def plan_picks(
    similarity: Tensor, coverage: Tensor, weights: Tensor, allowed: Tensor, count: int, monitor: Monitor
) -> list[tuple[int, float]]:
    """The positions and gains of up to `count` greedy picks among the allowed rows of `similarity`."""
    coverage, closed = coverage.clone(), ~allowed
    size = block_rows(similarity.device, len(coverage))

    def gains_of(block: slice) -> Tensor:
        return (similarity[block] - coverage).clamp_min_(0) @ weights

    steps = []
    for _ in range(count):
        gains = map_blocks(gains_of, len(similarity), size, monitor).masked_fill_(closed, -1)
        best = gains.argmax(0, keepdim=True)
        steps.append(torch.cat([best.double(), gains[best]]))
        closed.index_fill_(0, best, True)
        torch.maximum(coverage, similarity[best][0], out=coverage)
    return [(int(best), gain) for best, gain in (torch.stack(steps).tolist() if steps else []) if gain >= 0]
