"""k-means on points that fit in memory."""

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.distances import nearest_index, nearest_squared, squared_norms

SEEDING_ROUNDS = 24


def kmeans(
    points: Tensor, count: int, rng: np.random.Generator, monitor: Monitor, *, iterations: int = 15
) -> tuple[Tensor, Tensor]:
    """min(count, len(points)) centres, and each point's cluster. A cluster may be empty."""
    return lloyd(points, seed_centres(points, count, rng, monitor), iterations, monitor)


def lloyd(points: Tensor, centres: Tensor, iterations: int, monitor: Monitor) -> tuple[Tensor, Tensor]:
    """Move the centres at most `iterations` times. Each is the mean of the cluster returned with it."""
    clusters = nearest_index(points, centres, monitor)
    sums = cluster_sums(points, clusters, len(centres))
    for step in range(iterations):
        sizes = torch.bincount(clusters, minlength=len(centres))[:, None]
        centres = torch.where(sizes > 0, sums / sizes.clamp_min(1), centres)
        if step == iterations - 1:
            break
        nearest = nearest_index(points, centres, monitor)
        moved = (nearest != clusters).nonzero()[:, 0]
        if not len(moved):
            break
        movers = points.index_select(0, moved)
        sums += cluster_sums(movers, nearest[moved], len(centres))
        sums -= cluster_sums(movers, clusters[moved], len(centres))
        clusters = nearest
    return centres, clusters


def seed_centres(points: Tensor, count: int, rng: np.random.Generator, monitor: Monitor) -> Tensor:
    """k-means++ on a subset, drawing several centres at a time once there are many."""
    count = min(count, len(points))
    if len(points) > (enough := max(4096, 8 * count)):
        points = points[torch.as_tensor(rng.choice(len(points), enough, replace=False), device=points.device)]
    chosen = rng.integers(len(points), size=1)
    squared = squared_norms(points - points[int(chosen[0])])
    while len(chosen) < count:
        wanted = min(count - len(chosen), 1 + len(chosen) // 4, -(-count // SEEDING_ROUNDS))
        # The smallest of exponential / weight are a draw without replacement.
        keys = rng.exponential(size=len(points)) / (squared.cpu().numpy().astype(float) + 1e-30)
        keys[chosen] = np.inf
        new = np.argpartition(keys, wanted - 1)[:wanted]
        squared = torch.minimum(squared, nearest_squared(points, points[torch.as_tensor(new)], monitor))
        chosen = np.concatenate([chosen, new])
    return points[torch.as_tensor(chosen)]


def cluster_sums(points: Tensor, clusters: Tensor, count: int) -> Tensor:
    sums = points.new_zeros(count, points.shape[1])
    if points.is_cpu:
        return sums.index_add_(0, clusters, points)
    # On CUDA, index_add_ sums in an order that changes from run to run.
    return sums.index_put_((clusters,), points, accumulate=True)
