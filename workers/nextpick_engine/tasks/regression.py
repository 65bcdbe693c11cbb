"""A number for each item. The metric is R²: the share of the labels' variance that the model explains."""

from collections.abc import Collection

import numpy as np

from nextpick_engine.pool import Floats, Numbers
from nextpick_engine.tasks.base import Answers, Part, Task


class Regression(Task):
    name = "regression"
    has_votes = False
    metric = "r_squared"
    dtype = np.float64
    needs = "two labels that differ"

    def encode_one(self, label: float) -> float:
        return label

    def decode(self, answer: float) -> float:
        return float(answer)

    def decide(self, outputs: Floats) -> tuple[Answers, Numbers]:
        return outputs[:, 0].astype(np.float64), np.ones(len(outputs))

    def parts(self, answer: float) -> Collection[Part]:
        return ()

    def losses(self, predicted: Answers, truth: Answers, weights: Numbers) -> tuple[Numbers, Numbers]:
        # Equal labels must have no variance, which rounding in their mean would give them.
        deviations = truth - self.baseline(truth, weights) if self.can_learn(truth) else 0 * truth
        return (predicted - truth) ** 2, deviations**2

    def baseline(self, truth: Answers, weights: Numbers) -> float:
        return float(np.average(truth, weights=weights))
