"""The head for regression: the uncertainty of a Bayesian ridge regression, whose evidence chooses λ."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class RidgeHead:
    centre: Tensor
    """The mean of the labelled points."""
    shrunk_axes: Tensor
    count: int
    penalty: Tensor
    noise: Tensor
    """σ, the standard deviation of the labels about the fit."""

    def spread(self, points: Tensor) -> Tensor:
        """The posterior deviation of the fitted value, σ·√(1/n + xᵀ(XᵀX + λI)⁻¹x), x taken from `centre`.

        The noise is left out, since no further label would lessen it.
        """
        offsets = (points - self.centre).double()
        unexplained = (offsets.square().sum(1) - (offsets @ self.shrunk_axes).square().sum(1)).clamp_min(0)
        variance = 1 / self.count + unexplained / self.penalty
        return variance.sqrt_().mul_(self.noise).clamp_max_(3e38).float()

    @classmethod
    def fit(cls, points: Tensor, labels: Tensor) -> Self:
        labels = labels.double()
        centre, targets, freedom = points.mean(0), labels - labels.mean(), max(len(points) - 1, 1)
        left, singular, axes = torch.linalg.svd((points - centre).double(), full_matrices=False)
        along = left.T @ targets
        penalties = torch.logspace(-3, 3, 25, dtype=torch.float64, device=points.device)[:, None]
        explained = singular.square() / (singular.square() + penalties)
        variance = (targets.square().sum() - explained @ along.square()).clamp_min(1e-300) / freedom
        best = (freedom * variance.log() - (1 - explained).log().sum(1)).argmin()
        shrunk_axes = axes.T * explained[best].sqrt()
        return cls(centre, shrunk_axes, len(points), penalties[best, 0], variance[best].sqrt())
