"""k-means with a cluster for each pick, then the item nearest each centre, largest cluster first."""

import torch
from torch import Tensor

from nextpick_engine.catalog.base import SpaceParams
from nextpick_engine.context import Context
from nextpick_engine.numerics.kmeans import kmeans
from nextpick_engine.numerics.space import Space
from nextpick_engine.picking.matching import pick_nearest
from nextpick_engine.pool import Rows

SAMPLE = 24_000
ROWS_PER_CLUSTER = 4
MOST_PRODUCTS = 400_000_000_000
"""Rows × clusters × dimensions, over all iterations."""


def select(context: Context, params: SpaceParams) -> None:
    space = context.space(params.space)
    rows, points, centres, sizes = cluster(context, space)
    order = sizes.argsort(descending=True, stable=True)
    shares = (sizes[order] / len(rows)).tolist()
    pick_nearest(
        context,
        rows,
        points,
        centres[order],
        lambda index, distance: {
            "score": shares[index],
            "reason": "It is at the centre of a cluster.",
            "cluster_share": shares[index],
            "distance": distance * space.scale,
        },
    )


def cluster(context: Context, space: Space) -> tuple[Rows, Tensor, Tensor, Tensor]:
    """The rows clustered, their points, the centres and the clusters' sizes."""
    count = context.batch.expected(context.candidates)
    rows = context.sample(context.candidates, max(SAMPLE, ROWS_PER_CLUSTER * count))
    points = space.take(rows)
    iterations = max(3, min(16, MOST_PRODUCTS // (points.numel() * count)))
    with context.monitor.phase("diversity"):
        centres, clusters = kmeans(points, count, context.rng, context.monitor, iterations=iterations)
    return rows, points, centres, torch.bincount(clusters, minlength=len(centres))
