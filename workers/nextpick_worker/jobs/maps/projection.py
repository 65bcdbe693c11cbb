"""Points in the plane that keep their neighbours.

From the two principal components, each point is drawn to its nearest neighbours and pushed from random
others, through the kernel 1 / (1 + d²). That is the objective of LargeVis and UMAP, with every point moved
at once. Positions are complex numbers.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.distances import squared_distances
from nextpick_engine.numerics.pca import principal_axes
from nextpick_engine.pool import Floats, Numbers

NEIGHBOURS = 10
STRANGERS = 30
STEPS = 250
RATE = 0.25
REPULSION = 2.0


def project(points: Tensor, monitor: Monitor) -> Numbers:
    """(points, 2), within the unit square. They must be centred, and few enough to compare all pairs."""
    rng, count = np.random.default_rng(0), len(points)
    if count < 2:
        return np.full((count, 2), 0.5)
    distances = squared_distances(points, points).fill_diagonal_(torch.inf)
    near = distances.topk(min(NEIGHBOURS, count - 1), largest=False).indices.cpu().numpy()
    place = _start(points, rng)
    for step in range(STEPS):
        monitor.tick(step / STEPS)
        towards = place[near] - place[:, None]
        pull = towards / (1 + _squared(towards))
        away = place[:, None] - place[rng.integers(count, size=(count, STRANGERS))]
        gap = _squared(away)
        move = pull.sum(axis=1) + REPULSION * (away / ((0.05 + gap) * (1 + gap))).sum(axis=1)
        np.subtract.at(move, near.ravel(), pull.ravel())
        place += RATE * (1 - step / STEPS) * move
    plane = np.column_stack([place.real, place.imag]).astype(np.float64)
    plane -= (plane.min(axis=0) + plane.max(axis=0)) / 2
    return np.clip(0.5 + plane / float(np.ptp(plane, axis=0).max()), 0, 1)


def _squared(offsets: NDArray[np.complex64]) -> Floats:
    return offsets.real**2 + offsets.imag**2


def _start(points: Tensor, rng: np.random.Generator) -> NDArray[np.complex64]:
    axes = principal_axes(points, 2, rng)
    # An axis has no sign of its own, and the map must not flip from one job to the next.
    axes = axes * (axes.sum(0) + 1e-12).sign()
    plane = np.zeros((len(points), 2))
    plane[:, : axes.shape[1]] = (points @ axes).cpu().numpy()
    plane = np.clip(4 * plane / (plane.std() or 1), -15, 15) + rng.normal(0, 0.01, plane.shape)
    return np.asarray(plane[:, 0] + 1j * plane[:, 1], np.complex64)
