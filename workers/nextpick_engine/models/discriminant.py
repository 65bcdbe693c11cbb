"""Linear discriminant analysis for many classes with few labels each.

Class means are drawn towards the centre as in probabilistic LDA (Ioffe 2006): on an axis along which the
means vary by b and a class's items by 1, the mean of n items is multiplied by n b / (n b + 1).
"""

import torch
from torch import Tensor

from nextpick_engine.numerics.kmeans import cluster_sums


def discriminant(points: Tensor, labels: Tensor, class_count: int) -> tuple[Tensor, Tensor]:
    """Weights of shape (dimensions, classes) and a bias, which give each class's log-probability."""
    size, width = points.shape
    centre = points.mean(0)
    points = points - centre
    counts = torch.bincount(labels, minlength=class_count).float()
    known = counts.clamp_min(1)[:, None]
    means = cluster_sums(points, labels, class_count) / known
    residuals = points - means[labels]
    # As if `width` more items had shown half the mean variance on every axis.
    prior = (points.square().mean() / 2).clamp_min(1e-12) * torch.eye(width, device=points.device)
    freedom = size - (counts > 0).sum()
    within = (residuals.T @ residuals + width * prior) / (freedom + width)
    variances, axes = torch.linalg.eigh(within)
    whitening = axes * variances.clamp_min(1e-12).rsqrt()
    means = means @ whitening
    spreads, axes = torch.linalg.eigh(means.T @ means / class_count)
    between = (spreads - (1 / known).mean()).clamp_min(0) + 0.05 * spreads.mean()
    # With one label for each class nothing is known of the noise, and the nearest mean decides.
    means = means @ axes * (1 - freedom / (freedom + width) / (known * between + 1))
    weights = whitening @ axes @ means.T
    return weights, (counts + 1).log() - means.square().sum(1) / 2 - centre @ weights
