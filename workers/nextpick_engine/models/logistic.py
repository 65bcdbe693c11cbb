"""The head for multi-label pools: a logistic regression for each class."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from nextpick_engine.models.softmax import PENALTY
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.lbfgs import minimise

STEPS = 40


@dataclass(frozen=True)
class LogisticHead:
    weights: Tensor
    """(dimensions, classes)."""
    bias: Tensor

    def predict(self, points: Tensor) -> Tensor:
        return torch.addmm(self.bias, points, self.weights).sigmoid_()

    @classmethod
    def fit(cls, points: Tensor, labels: Tensor, monitor: Monitor) -> Self:
        solution = solve(
            pad(points, (0, 1), value=1.0), labels.float(), monitor, points.new_ones(len(points))
        )
        return cls(solution[:-1], solution[-1])


def solve(inputs: Tensor, answers: Tensor, monitor: Monitor, counts: Tensor) -> Tensor:
    """The weights, for inputs whose last column is 1. `counts` says how much each label counts."""
    # Most classes are rare, so the penalty draws each bias towards its class's frequency.
    prior = inputs.new_zeros(inputs.shape[1], answers.shape[1])
    prior[-1] = ((counts @ answers + 0.5) / (counts.sum() + 1)).logit()

    def objective(weights: Tensor) -> tuple[Tensor, Tensor]:
        logits = inputs @ weights
        loss = binary_cross_entropy_with_logits(logits, answers, counts[:, None], reduction="sum")
        errors = (logits.clamp_min_(-40).sigmoid_() - answers) * counts[:, None]
        away = weights - prior
        return loss + PENALTY / 2 * away.square().sum(), inputs.T @ errors + PENALTY * away

    return minimise(objective, prior, STEPS, monitor)
