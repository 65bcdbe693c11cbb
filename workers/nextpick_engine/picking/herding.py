"""Greedy coverage: again and again the candidate that adds most to Σₙ wₙ · max over picks of K(xₙ, pick).

The xₙ are weighted targets that stand for the data. A candidate's gain can only fall as picks are added, so
an old gain is an upper bound, and only the few candidates with the highest bounds are scored again.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextpick_engine.batch import BatchBuilder
from nextpick_engine.context import Context
from nextpick_engine.numerics.blocks import block_rows, map_blocks
from nextpick_engine.numerics.distances import nearest_squared, squared_distances
from nextpick_engine.numerics.space import Space
from nextpick_engine.pool import Rows

STAGE = 500
"""Picks that one sample of a few thousand targets can guide."""
COPY = 1e-5
"""Squared distances below this, in a `Space`, are rounding error between copies."""
WIDTH_TARGETS = 1024
WIDTH_ROWS = 20_000


def in_stages(context: Context, run_stage: Callable[[Rows, int], None]) -> None:
    """Fill a large batch by `run_stage(candidates left, picks wanted)`, so that each stage samples anew."""
    batch, rows = context.batch, context.candidates
    while len(rows) and not batch.full:
        before, wanted = len(batch.picks), min(batch.room, STAGE)
        run_stage(rows, wanted)
        if len(batch.picks) - before < wanted or batch.full:
            return
        rows = rows[~np.isin(rows, batch.rows[before:])]


def typical_gap(context: Context, space: Space, targets: Tensor, count: int) -> float:
    """The median squared distance from a target to the nearest of `count` random items, copies aside."""
    rows = context.sample(context.pool.candidates, min(count, WIDTH_ROWS), None)
    some = targets[:: -(-len(targets) // WIDTH_TARGETS)]
    gaps = nearest_squared(some, space.take(rows), context.monitor)
    if not (gaps > COPY).any():
        # Every target was drawn itself, so the pool is tiny or made of copies.
        gaps = squared_distances(some, some)
    gaps = gaps[gaps > COPY]
    return float(gaps.median()) if len(gaps) else 1.0


def gaussian(squared: Tensor, squared_width: float) -> Tensor:
    """exp(−d²/σ²), in place. The floor keeps out denormal numbers, which are very slow."""
    return squared.mul_(-math.log2(math.e) / min(max(squared_width, 1e-30), 1e30)).clamp_min_(-60).exp2_()


def gaps_to(rows: Rows, space: Space, targets: Tensor) -> Tensor:
    """The squared distance from each target to the nearest of those rows; infinite if there is none."""
    gaps = targets.new_full((len(targets),), torch.inf)
    for start in range(0, len(rows), 16_384):
        points = space.take(rows[start : start + 16_384])
        gaps = torch.minimum(gaps, nearest_squared(targets, points, space.monitor))
    return gaps


def kernel_matrix(
    context: Context, points: Tensor, targets: Tensor, kernel: Callable[[Tensor], Tensor]
) -> Tensor:
    """(points, targets): `kernel` of the squared distances."""
    return map_blocks(
        lambda block: kernel(squared_distances(points[block], targets)),
        len(points),
        block_rows(context.device, len(targets)),
        context.monitor,
    )


def pick_greedily(
    context: Context,
    rows: Rows,
    similarity: Tensor,
    coverage: Tensor,
    weights: Tensor,
    count: int,
    *,
    stop_when_covered: bool = False,
    draft: BatchBuilder | None = None,
    costs: NDArray[Any] | None = None,
) -> None:
    """`similarity` is (rows, targets), and `coverage` what each target has so far.

    A pick's score is its gain as a share of all the weight, for each unit of `costs`, which default to a
    budget's. With a `draft`, the picks go there and the context's batch is left alone.
    """
    batch = draft or context.batch
    count, total = min(count, batch.room), max(float(weights.sum()), 1e-30)
    if not similarity.is_cpu and not batch.constrained and costs is None:
        closed = torch.as_tensor(~batch.allows(rows), device=context.device)
        for best, gain in _plan_on_gpu(context, similarity, coverage, weights, closed, count):
            if gain > 0 or not stop_when_covered:
                batch.add(rows[best], gain / total, _reason(gain), coverage_gain=gain / total)
        return
    costs = batch.costs(rows).double().cpu().numpy().clip(1e-30) if costs is None else costs
    coverage = coverage.clone()

    def gains_of(positions: Rows) -> Tensor:
        part = similarity.index_select(0, torch.as_tensor(positions, device=context.device))
        return part.sub_(coverage).clamp_min_(0) @ weights

    bounds = np.where(batch.allows(rows), np.inf, -np.inf)
    stale = bounds > 0
    wanted = len(batch.picks) + count
    first_try = 16 if similarity.is_cpu else 1024
    while len(batch.picks) < wanted:
        length = first_try
        while stale[best := int(bounds.argmax())] and bounds[best] > 0:
            positions = np.flatnonzero(stale)
            if length < len(positions):
                positions = positions[np.argpartition(-bounds[positions], length)[:length]]
            gains = context.items.map(gains_of, positions, len(coverage)).cpu().numpy()
            bounds[positions], stale[positions] = gains / costs[positions] / total, False
            length *= 2
        score = float(bounds[best])
        if score < 0 or (score == 0 and stop_when_covered):
            return
        bounds[best] = -np.inf
        if batch.offer(rows[best], score, _reason(score), coverage_gain=score * float(costs[best])):
            torch.maximum(coverage, similarity[best], out=coverage)
            stale = bounds > 0
        else:
            still_open = np.flatnonzero(bounds >= 0)
            bounds[still_open[~batch.allows(rows[still_open])]] = -np.inf
            stale = (bounds > 0) & stale


def _plan_on_gpu(
    context: Context, similarity: Tensor, coverage: Tensor, weights: Tensor, closed: Tensor, count: int
) -> list[tuple[int, float]]:
    """The positions and gains of the picks. Scoring every row again costs less than waiting for the host."""
    coverage, size = coverage.clone(), block_rows(context.device, len(coverage))

    def gains_of(block: slice) -> Tensor:
        return (similarity[block] - coverage).clamp_min_(0) @ weights

    steps = []
    for _ in range(count):
        gains = map_blocks(gains_of, len(similarity), size, context.monitor).masked_fill_(closed, -1)
        best = gains.argmax(0, keepdim=True)
        steps.append(torch.cat([best.double(), gains[best]]))
        closed.index_fill_(0, best, True)
        torch.maximum(coverage, similarity[best][0], out=coverage)
    return [(int(best), gain) for best, gain in (torch.stack(steps).tolist() if steps else []) if gain >= 0]


def _reason(gain: float) -> str:
    if gain > 0:
        return "It represents a part of the pool better than any labelled item or earlier pick does."
    return "It fills the batch: labelled items and earlier picks already represent what is left."
