"""Finds groups of newly uploaded items that are unlike everything that the pool had.

If an upload is more of the same, each neighbour of a new item is new with the upload's share of the pool, p.
So the number of new items among the k nearest is about Binomial(k, p), and a scan over the new items finds
those with far too many. A rush on a known class passes that test too, but its items lie among the old ones.
"""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import special
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import map_blocks
from nextpick_engine.numerics.distances import squared_distances
from nextpick_engine.numerics.space import Space
from nextpick_engine.pool import Rows

MOST_NEW, MOST_OLD = 3000, 15_000
NEIGHBOURS = (5, 8, 12, 16, 24)
LEVEL = 0.01
"""The chance of any alarm for an upload that is more of the same, by Bonferroni's bound."""
MINGLED = 0.65
"""From here on, the old items beside a group have nearly as many new neighbours as its own items."""
NAMED = 3
"""So many labels that mostly agree give a group its class."""
MOST_TOPICS, EXAMPLES = 5, 5
UPLOADS, SMALLEST_UPLOAD = 3, 100
_BLOCK_ROWS = 256


def latest_uploads(starts: Rows, row_count: int) -> Iterator[tuple[int, int]]:
    """Ranges of rows, the newest first. Small uploads are joined, so that a trickle is looked at too."""
    end = row_count
    for _ in range(UPLOADS):
        earlier = starts[starts < end]
        if not len(earlier):
            return
        start = int(earlier[earlier <= end - SMALLEST_UPLOAD].max(initial=earlier[0]))
        yield start, end
        end = start


def find(space: Space, new: Rows, old: Rows, answers: Rows, rng: np.random.Generator) -> list[Rows]:
    """The rows of each topic, the most typical first. The surest topic comes first."""
    if len(new) <= NEIGHBOURS[0] or len(old) <= NEIGHBOURS[-1]:
        return []
    new, old = rng.permutation(new)[:MOST_NEW], rng.permutation(old)[:MOST_OLD]
    # Copies of one item are each other's neighbours, whatever they are about.
    new = new[np.unique(space.take(new).cpu().numpy(), axis=0, return_index=True)[1]]
    points = space.take(np.concatenate([new, old]))
    near = _nearest(points[: len(new)], points, NEIGHBOURS[-1] + 1, space.monitor)
    topics = [
        new[_core(group, near)]
        for group in _crowds(near, len(points))
        if _is_apart(group, near, points, space.monitor)
    ]
    return [rows for rows in topics if not _has_a_class(answers[rows])][:MOST_TOPICS]


def _nearest(points: Tensor, others: Tensor, count: int, monitor: Monitor) -> Rows:
    def compute(block: slice) -> Tensor:
        return squared_distances(points[block], others).topk(count, largest=False).indices

    return map_blocks(compute, len(points), _BLOCK_ROWS, monitor).cpu().numpy()


def _crowds(near: Rows, total: int) -> Iterator[Rows]:
    """Neighbourhoods with too many new items, joined where they overlap. Each starts with its own item."""
    size = len(near)
    counts = (near[:, 1:] < size).cumsum(axis=1)
    # The binomial chance of at least so many new neighbours.
    chances = np.column_stack([special.bdtrc(counts[:, k - 1] - 1, k, size / total) for k in NEIGHBOURS])
    least = chances.min(axis=1)
    group, order = np.full(size, -1), np.argsort(least, kind="stable")
    for seed in order[least[order] < LEVEL / chances.size]:
        members = near[seed, : NEIGHBOURS[chances[seed].argmin()] + 1]
        members = members[members < size]
        met = np.setdiff1d(group[members], [-1])
        group[members] = group[np.isin(group, met)] = met[0] if len(met) else seed
    for name in dict.fromkeys(group[order].tolist()):
        if name >= 0:
            yield order[group[order] == name]


def _is_apart(group: Rows, near: Rows, points: Tensor, monitor: Monitor) -> bool:
    size, count = len(near), NEIGHBOURS[1]
    beside = size + np.unique(_nearest(points[torch.as_tensor(group)], points[size:], 3, monitor))
    theirs = _nearest(points[torch.as_tensor(beside)], points, count + 1, monitor)
    return bool((theirs[:, 1:] < size).mean() < MINGLED * (near[group, 1 : count + 1] < size).mean())


def _core(group: Rows, near: Rows) -> Rows:
    """Without the bystanders: new items that a wide neighbourhood took in, and that lie among old ones."""
    among_new = (near[group, 1 : NEIGHBOURS[1] + 1] < len(near)).mean(axis=1) > 0.5
    among_new[:EXAMPLES] = True
    return np.compress(among_new, group)


def _has_a_class(answers: Rows) -> bool:
    labels = answers[answers >= 0]
    return len(labels) >= NAMED and 3 * np.bincount(labels).max() >= 2 * len(labels)
