"""A mixture of equally wide, round Gaussians: π(x) = Σₖ wₖ N(x; μₖ, v·I)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.distances import squared_norms
from nextpick_engine.kmeans import kmeans
from nextpick_engine.monitor import Monitor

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
        logits = torch.addmm(self._offsets, x, self.means.T, alpha=1 / self.variance)
        top = logits.amax(1, keepdim=True)
        # The floor keeps denormal numbers, which are very slow, out of the product.
        shares = logits.sub_(top).clamp_min_(-50).exp_()
        total = shares.sum(1, keepdim=True)
        gradient = (shares @ self.means).div_(total).sub_(x).div_(self.variance)
        return (top + total.log())[:, 0] - squared_norms(x) / (2 * self.variance), gradient

    def draw_means(self, count: int, generator: torch.Generator) -> Tensor:
        return self.means[torch.multinomial(self.weights, count, replacement=True, generator=generator)]

    @cached_property
    def _offsets(self) -> Tensor:
        constant = self.means.shape[1] / 2 * math.log(2 * math.pi * self.variance)
        return self.weights.log() - squared_norms(self.means) / (2 * self.variance) - constant


def fit_mixture(
    points: Tensor, components: int, rng: np.random.Generator, monitor: Monitor, *, iterations: int = 6
) -> tuple[Mixture, Tensor]:
    """Fit to centred and scaled points by hard EM, that is k-means. Also gives each point's component."""
    components = max(1, min(components, len(points) // ITEMS_PER_COMPONENT))
    centres, clusters = kmeans(points, components, rng, monitor, iterations=iterations)
    used, clusters, sizes = clusters.unique(return_inverse=True, return_counts=True)
    means = centres[used]
    residuals = squared_norms(means[clusters].sub_(points))
    # Capped so that one wild outlier cannot widen every component.
    residual = max(float(residuals.clamp_max(100).mean()), LEAST_RESIDUAL)
    return Mixture(means, sizes / len(points), residual / points.shape[1]), clusters
