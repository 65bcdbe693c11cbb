"""A mixture of equally wide, round Gaussians: π(x) = Σₖ wₖ N(x; μₖ, v·I)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.distances import squared_norms
from nextpick_engine.numerics.kmeans import lloyd, seed_centres
from nextpick_engine.numerics.products import products

ITEMS_PER_COMPONENT = 4
LEAST_RESIDUAL = 1e-4
"""Of a total variance of 1. Keeps a pool of copies from giving a mixture of points."""


@dataclass(frozen=True)
class Mixture:
    means: Tensor
    weights: Tensor
    """Positive, and summing to 1."""
    variance: float

    def log_density(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """log π(x), and ∇ log π(x) = (Σₖ rₖ(x) μₖ − x) / v with rₖ the responsibilities."""
        # In base 2, because exp2 is four times as fast as exp.
        logits = products(x / (self.variance * math.log(2)), self.means, self._offsets / math.log(2))
        top = logits.amax(1, keepdim=True)
        # The floor keeps denormal numbers, which are very slow, out of the product.
        shares = logits.sub_(top).clamp_min_(-70).exp2_()
        total = shares.sum(1, keepdim=True)
        gradient = products(shares, self._coordinates).div_(total).sub_(x).div_(self.variance)
        return (top * math.log(2) + total.log())[:, 0] - squared_norms(x) / (2 * self.variance), gradient

    def draw_means(self, count: int, generator: torch.Generator) -> Tensor:
        return self.means[torch.multinomial(self.weights, count, replacement=True, generator=generator)]

    @cached_property
    def _coordinates(self) -> Tensor:
        return self.means.T.contiguous()

    @cached_property
    def _offsets(self) -> Tensor:
        constant = self.means.shape[1] / 2 * math.log(2 * math.pi * self.variance)
        return self.weights.log() - squared_norms(self.means) / (2 * self.variance) - constant


def fit_mixture(
    points: Tensor,
    components: int,
    rng: np.random.Generator,
    monitor: Monitor,
    *,
    iterations: int = 6,
    spread: bool = True,
) -> tuple[Mixture, Tensor]:
    """Fit to centred and scaled points by hard EM, that is k-means. Also gives each point's component.

    It starts from k-means++, or without `spread` from random points.
    """
    components = max(1, min(components, len(points) // ITEMS_PER_COMPONENT))
    if spread:
        start = seed_centres(points, components, rng, monitor)
    else:
        start = points[rng.choice(len(points), components, replace=False)]
    centres, clusters = lloyd(points, start, iterations, monitor)
    used, clusters, sizes = clusters.unique(return_inverse=True, return_counts=True)
    means = centres[used]
    residuals = squared_norms(means[clusters].sub_(points))
    # Capped so that one wild outlier cannot widen every component.
    residual = max(float(residuals.clamp_max(100).mean()), LEAST_RESIDUAL)
    return Mixture(means, sizes / len(points), residual / points.shape[1]), clusters
