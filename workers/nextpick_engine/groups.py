"""Divides a pool into groups that each hold one class, as far as that can be told without labels.

The points are smoothed over the learner's graph of neighbours, which draws each towards its own kind. k-means
from random centres would join small classes and cut large ones, so it starts from many small clusters that
Ward's rule has merged.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from nextpick_engine.models.learner.sample import LONGEST, MOST_ITEMS, MOST_VALUES
from nextpick_engine.models.learner.views import Views
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.distances import nearest_index, squared_distances
from nextpick_engine.numerics.kmeans import cluster_sums, kmeans, lloyd
from nextpick_engine.numerics.space import Space
from nextpick_engine.pool import Rows

DIFFUSION_WEIGHT = 0.7
PIECES = 6
"""Small clusters for each group, before they are merged."""
MOST_PIECES = 2000
PROTOTYPES = 1500
"""They stand for the sample, when the rest of a large pool is given its groups."""


@dataclass(frozen=True)
class Grouping:
    groups: Rows
    """For each of the rows given, its group. The largest is 0, and none is empty."""
    members: Sequence[Rows]
    """For each group, its rows within the sample, the most typical first."""


def find_groups(space: Space, rows: Rows, count: int, rng: np.random.Generator) -> Grouping:
    """`count` groups, or fewer if the points allow no more. `rows` must be sorted."""
    monitor = space.monitor
    limit = max(3000, min(MOST_ITEMS, MOST_VALUES // space.width))
    sampled = np.zeros(len(rows), bool)
    sampled[rng.permutation(len(rows))[:limit]] = True
    points = space.take(rows[sampled])
    # Otherwise one wild outlier would be the widest axis.
    points /= (torch.linalg.vector_norm(points, dim=1, keepdim=True) / LONGEST).clamp_min(1)
    # Copies would be all of each other's neighbours, and so cut off from their kind.
    distinct, copies = points.unique(dim=0, return_inverse=True)
    clusters, typicality = (one[copies] for one in _cluster(distinct, count, rng, monitor))
    found = np.empty(len(rows), np.int64)
    found[sampled] = clusters.cpu().numpy()
    if not sampled.all():
        prototypes, owners = _prototypes(points, clusters, rng, monitor)
        nearest = space.map(
            partial(nearest_index, others=prototypes, monitor=monitor), rows[~sampled], progress=True
        )
        found[~sampled] = owners[nearest.long()].cpu().numpy()
    groups = np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]
    order = np.argsort(-typicality.cpu().numpy(), kind="stable")
    in_order, their_groups = rows[sampled][order], groups[sampled][order]
    return Grouping(groups, [in_order[their_groups == group] for group in range(groups.max() + 1)])


def _cluster(points: Tensor, count: int, rng: np.random.Generator, monitor: Monitor) -> tuple[Tensor, Tensor]:
    """Each point's cluster, and how typical of it the point is."""
    if len(points) <= count:
        return torch.arange(len(points), device=points.device), points.new_zeros(len(points))
    views = Views.of(points, np.arange(len(points)), monitor)
    smoothed = normalize(views.smoothed(views.directions))
    if (diffused := views.diffused(rng)) is not None:
        smoothed = torch.cat([smoothed, DIFFUSION_WEIGHT * diffused], 1)
    centres, pieces = kmeans(smoothed, min(PIECES * count, MOST_PIECES), rng, monitor, iterations=4)
    sizes = torch.bincount(pieces, minlength=len(centres))
    merged = _ward(centres[sizes > 0], sizes[sizes > 0], count, monitor)
    clusters = lloyd(smoothed, merged, 20, monitor)[1].unique(return_inverse=True)[1]
    # Not by the smoothed points: an odd item takes on the look of its neighbours there.
    means = normalize(cluster_sums(views.directions, clusters, count))
    return clusters, (normalize(views.directions) * means[clusters]).sum(1)


def _ward(centres: Tensor, sizes: Tensor, count: int, monitor: Monitor) -> Tensor:
    """Merges the two clusters whose union adds least to the sum of squares, until `count` are left.

    SciPy's linkage cannot start from clusters of unequal sizes.
    """
    means, weights = centres.cpu().numpy().copy(), sizes.cpu().numpy().astype(np.float32)
    costs = squared_distances(centres, centres).cpu().numpy() / (1 / weights[:, None] + 1 / weights)
    np.fill_diagonal(costs, np.inf)
    left = np.ones(len(means), bool)
    for _ in range(len(means) - count):
        monitor.tick()
        a, b = divmod(int(costs.argmin()), len(means))
        means[a] = np.average(means[[a, b]], axis=0, weights=weights[[a, b]])
        weights[a] += weights[b]
        left[b] = False
        added = np.square(means - means[a]).sum(1) / (1 / weights + 1 / weights[a])
        costs[a] = costs[:, a] = np.where(left, added, np.inf)
        costs[b] = costs[:, b] = costs[a, a] = np.inf
    return torch.as_tensor(means[left], device=centres.device)


def _prototypes(
    points: Tensor, clusters: Tensor, rng: np.random.Generator, monitor: Monitor
) -> tuple[Tensor, Tensor]:
    """Some centres within each cluster, which need not be round, and the cluster of each."""
    parts = [points[clusters == cluster] for cluster in range(int(clusters.max()) + 1)]
    centres = [
        kmeans(part, 1 + PROTOTYPES * len(part) // len(points), rng, monitor, iterations=4)[0]
        for part in parts
    ]
    owners = np.repeat(np.arange(len(parts)), [len(some) for some in centres])
    return torch.cat(centres), torch.as_tensor(owners, device=points.device)
