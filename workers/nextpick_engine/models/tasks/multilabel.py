"""Any number of classes for each item: one yes-or-no question a class."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from nextpick_engine.catalog.base import Aggregate
from nextpick_engine.errors import MissingInput
from nextpick_engine.models.head import PENALTY
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.lbfgs import minimise
from nextpick_engine.numerics.storage import Reader, array_reader, memoised
from nextpick_engine.pool import Rows
from nextpick_engine.tasks.base import Measure, Predictions, training_set
from nextpick_engine.tasks.classification import uncertainty

if TYPE_CHECKING:
    from nextpick_engine.context import Context

STEPS = 40
COMBINE: dict[Aggregate, Callable[[Tensor, int], Tensor]] = {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
}


def predict(context: "Context") -> Predictions:
    given = context.pool.probabilities
    read = _head_reader(context) if given is None else array_reader(given, context.device)
    combine = COMBINE[context.params.aggregate or "mean"]

    def probabilities(rows: Rows) -> Tensor:
        return read(rows).nan_to_num_(0)

    def of_items(rows: Rows, measure: Measure) -> Tensor:
        yes = probabilities(rows)
        return combine(uncertainty(torch.stack([yes, 1 - yes], 2), measure), 1)

    return Predictions("head" if given is None else "caller", of_items, probabilities)


def fit_head(points: Tensor, answers: Tensor, monitor: Monitor) -> Tensor:
    """A logistic regression for each class: (dimensions + 1, classes), the biases last."""
    inputs = pad(points, (0, 1), value=1.0)
    # Most classes are rare, so the penalty draws each bias towards its class's frequency.
    prior = inputs.new_zeros(inputs.shape[1], answers.shape[1])
    prior[-1] = ((answers.sum(0) + 0.5) / (len(answers) + 1)).logit()

    def objective(weights: Tensor) -> tuple[float, Tensor]:
        logits = inputs @ weights
        loss = binary_cross_entropy_with_logits(logits, answers, reduction="sum")
        gradient = inputs.T @ (logits.clamp_min_(-40).sigmoid_() - answers) + PENALTY * (weights - prior)
        return float(loss + PENALTY / 2 * (weights - prior).square().sum()), gradient

    return minimise(objective, prior, STEPS, monitor)


def _head_reader(context: "Context") -> Reader:
    with context.monitor.phase("train"):
        points, labels = training_set(context, "There are no probabilities")
        if not labels.any():
            raise MissingInput("There are no probabilities, and no label names a class yet")
        weights = fit_head(points, labels.float(), context.monitor)
    space = context.space()
    return memoised(
        lambda rows: space.map(lambda block: torch.addmm(weights[-1], block, weights[:-1]).sigmoid_(), rows),
        context.row_count,
        weights.shape[1],
        context.device,
    )
