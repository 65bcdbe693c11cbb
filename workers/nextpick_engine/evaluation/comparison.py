"""Two models on the same items."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from nextpick_engine.evaluation.estimates import resampled
from nextpick_engine.pool import Numbers
from nextpick_engine.tasks.base import Answers, Task

RISK = 0.025
"""Of calling a model clearly worse that is as good."""


@dataclass(frozen=True)
class Comparison:
    items: int
    new: float
    old: float
    """Each model's figure in the task's metric."""
    is_clearly_worse: bool


def compare(task: Task, new: Answers, old: Answers, truth: Answers, weights: Numbers) -> Comparison | None:
    """None where the metric is undefined."""
    if not len(truth):
        return None
    ours, our_scales = task.losses(new, truth, weights)
    theirs, their_scales = task.losses(old, truth, weights)
    if not (weights @ our_scales and weights @ their_scales):
        return None
    if task.metric == "accuracy":
        # McNemar's exact test, at Kish's effective size.
        counts = weights * weights.sum() / (weights**2).sum()
        won, lost = counts[ours < theirs].sum(), counts[ours > theirs].sum()
        is_worse = bool(lost and special.betainc(lost, won + 1, 0.5) < RISK)
    else:
        means = resampled(
            np.array([ours, our_scales, theirs, their_scales]), weights, np.random.default_rng(0)
        )
        is_worse = bool(np.mean(means[:, 0] * means[:, 3] > means[:, 2] * means[:, 1]) > 1 - RISK)
    return Comparison(
        items=len(truth),
        new=float(1 - weights @ ours / (weights @ our_scales)),
        old=float(1 - weights @ theirs / (weights @ their_scales)),
        is_clearly_worse=is_worse,
    )
