"""TypiClust: the most typical item of each large cluster that has the fewest labels."""

import heapq
from collections.abc import Iterator

import numpy as np
from torch import Tensor

from nextpick_engine.catalog.coverage import TypiClustParams
from nextpick_engine.context import Context
from nextpick_engine.numerics.distances import k_nearest_squared, nearest_index
from nextpick_engine.numerics.kmeans import kmeans
from nextpick_engine.pool import Rows

ITERATIONS = 10
REASON = "It is the most typical item of a cluster that has few labels."


def select(context: Context, params: TypiClustParams) -> None:
    space, batch, covered = context.space(), context.batch, context.covered
    rows = context.sample(context.candidates, max(params.candidates, 2 * batch.room))
    # Labelled items shape the clusters too, in the proportion in which the candidates were sampled.
    others = context.sample(
        covered, min(len(covered) * len(rows) // len(context.candidates), params.candidates), None
    )
    points = space.take(np.concatenate([rows, others]))
    count = min(len(covered) + batch.expected(context.candidates), params.max_clusters)
    centres, assigned = kmeans(points, count, context.rng, context.monitor, iterations=ITERATIONS)
    clusters = assigned.cpu().numpy()
    labelled = space.map(lambda block: nearest_index(block, centres, context.monitor), covered).cpu().numpy()
    labels, sizes = np.bincount(labelled, minlength=len(centres)), np.bincount(clusters)

    # Clusters are small, and measuring each on a GPU would wait for it once a pick.
    points = points.cpu()
    queue = [(labels[c], -sizes[c], c) for c in np.unique(clusters[: len(rows)])]
    heapq.heapify(queue)
    # Generators, so that a cluster that is never reached is never measured.
    members = {c: _by_typicality(context, points, clusters == c, rows, params.neighbours) for *_, c in queue}
    while queue and not batch.full:
        label_count, negative_size, cluster = heapq.heappop(queue)
        for row, distance in members[cluster]:
            distance *= space.scale
            figures = {"neighbour_distance": distance, "cluster_size": int(-negative_size)}
            if batch.offer(row, -distance, REASON, **figures):
                heapq.heappush(queue, (label_count + 1, negative_size, cluster))
                break


def _by_typicality(
    context: Context, points: Tensor, inside: np.ndarray, rows: Rows, neighbours: int
) -> Iterator[tuple[int, float]]:
    """A cluster's candidates, with their mean distance to their nearest neighbours in it, least first."""
    positions = np.flatnonzero(inside)
    own = points[positions]
    count = min(neighbours, len(own) - 1)
    # The nearest is the item itself, at distance 0.
    nearest = k_nearest_squared(own, own, count + 1, context.monitor)[:, 1:]
    distances = (nearest.sqrt().sum(1) / max(count, 1)).cpu().numpy()
    for index in np.argsort(distances, kind="stable"):
        if positions[index] < len(rows):
            yield int(rows[positions[index]]), float(distances[index])
