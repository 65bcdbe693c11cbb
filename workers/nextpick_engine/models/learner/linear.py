"""The linear candidate: selection's head, cross-validated."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from nextpick_engine.models.base import Labelled
from nextpick_engine.models.logistic import LogisticHead
from nextpick_engine.models.network import Link
from nextpick_engine.models.softmax import BIAS_INPUT, STEPS, solve
from nextpick_engine.monitor import Monitor

FOLDS = 5
RIDGES = (1e-3, 1e-2, 0.1, 1.0, 10.0)


def linear(
    points: Tensor, labelled: Tensor, targets: Tensor, link: Link, monitor: Monitor
) -> tuple[Tensor, Tensor]:
    """The scores of every point, and for each of `labelled` those of a fit without its fold."""
    inputs = pad(points[labelled], (0, 1), value=1.0 if link == "sigmoid" else BIAS_INPUT)
    if link == "identity":
        weights, held_out = _ridge(inputs, targets)
    else:
        # Dealt out by class, so that no fold takes all of a rare one.
        folds = targets.argmax(1).argsort(stable=True).argsort() % FOLDS
        held_out, fits = torch.zeros_like(targets), []
        for held in (folds == fold for fold in range(min(FOLDS, len(targets)))):
            fits.append(_logistic(inputs[~held], targets[~held], link, monitor))
            held_out[held] = inputs[held] @ fits[-1]
        few = len(targets) < 50 * targets.shape[1]
        weights = _logistic(inputs, targets, link, monitor) if few else torch.stack(fits).mean(0)
    return torch.addmm(inputs[0, -1] * weights[-1], points, weights[:-1]), held_out


def _logistic(inputs: Tensor, targets: Tensor, link: Link, monitor: Monitor) -> Tensor:
    if link == "sigmoid":
        head = LogisticHead.fit(Labelled(inputs[:, :-1], targets.cpu().numpy(), monitor=monitor))
        return torch.cat([head.weights, head.bias[None]])
    start = inputs.new_zeros(inputs.shape[1], targets.shape[1])
    return solve(inputs, targets.argmax(1), start, STEPS, monitor)


def _ridge(inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    left, singular, right = torch.linalg.svd(inputs.double(), full_matrices=False)
    along, fits = left.T @ targets.double(), []
    for ridge in RIDGES:
        kept = singular.square() / (singular.square() + ridge)
        residuals = (targets - left @ (kept[:, None] * along)) / (1 - left.square() @ kept)[:, None]
        fits.append((right.T @ (along * (singular / (singular.square() + ridge))[:, None]), residuals))
    weights, residuals = fits[int(np.argmin([float(each.square().sum()) for _, each in fits]))]
    return weights.float(), targets - residuals.float()
