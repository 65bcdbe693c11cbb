"""The linear candidate: selection's head, cross-validated."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from nextpick_engine.models import logistic, softmax
from nextpick_engine.models.cross_validation import Targets
from nextpick_engine.models.network import Link
from nextpick_engine.monitor import Monitor

RIDGES = (1e-3, 1e-2, 0.1, 1.0, 10.0)


def linear(points: Tensor, targets: Targets, link: Link, monitor: Monitor) -> tuple[Tensor, Tensor]:
    """The scores of every point, and for the first, which are labelled, those of a fit without their fold."""
    constant = 1.0 if link == "sigmoid" else softmax.BIAS_INPUT
    inputs = pad(points[: len(targets)], (0, 1), value=constant)
    if link == "identity":
        coefficients, held_out = _ridge(inputs, targets)
    else:
        coefficients, held_out = _logistic(inputs, targets, link, monitor)
    return torch.addmm(constant * coefficients[-1], points, coefficients[:-1]), held_out


def _logistic(inputs: Tensor, targets: Targets, link: Link, monitor: Monitor) -> tuple[Tensor, Tensor]:
    def solve(weights: Tensor) -> Tensor:
        if link == "sigmoid":
            return logistic.solve(inputs, targets.values, monitor, weights)
        start = inputs.new_zeros(inputs.shape[1], targets.values.shape[1])
        return softmax.solve(inputs, targets.values.argmax(1), start, softmax.STEPS, monitor, weights)

    folds = targets.folds()
    held_out, fits = torch.zeros_like(targets.values), []
    for fold in np.unique(folds):
        held = torch.as_tensor(np.flatnonzero(folds == fold), device=inputs.device)
        fits.append(solve(targets.weights.index_fill(0, held, 0)))
        held_out[held] = inputs[held] @ fits[-1]
    few = len(targets) < 50 * targets.values.shape[1]
    return solve(targets.weights) if few else torch.stack(fits).mean(0), held_out


def _ridge(inputs: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    root = targets.weights.double().sqrt()[:, None]
    left, singular, right = torch.linalg.svd(root * inputs, full_matrices=False)
    values = root * targets.values
    along = left.T @ values

    def residuals(ridge: float) -> Tensor:
        kept = singular.square() / (singular.square() + ridge)
        return targets.left_out_residuals(
            values - left @ (kept[:, None] * along),
            1 - left.square() @ kept,
            lambda at: torch.eye(len(at), device=at.device) - left[at] * kept @ left[at].T,
        )

    tried = torch.stack([residuals(ridge) for ridge in RIDGES])
    best = int(tried.square().sum((1, 2)).argmin())
    coefficients = right.T @ (along * (singular / (singular.square() + RIDGES[best]))[:, None])
    return coefficients.float(), targets.values - (tried[best] / root).float()
