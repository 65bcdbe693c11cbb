"""Learning loss: a small module learns to rank items by the built-in head's loss; pick the highest."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from nextpick_engine.catalog.learned import TrainingParams
from nextpick_engine.context import Context
from nextpick_engine.errors import MissingInput
from nextpick_engine.models.tasks.whole_items import trained_head
from nextpick_engine.pool import Rows
from nextpick_engine.strategies.shared.networks import (
    TRAINING_ROWS,
    as_inputs,
    descend,
    minibatch,
    perceptron,
)

HIDDEN = 64
TOP_CLASSES = 5
MARGIN = 1.0
LEARNING_RATE = 3e-3

Examples = tuple[Callable[[Tensor], Tensor], Rows, Tensor]
"""The module's inputs as a function of points, and labelled rows with their losses."""


def select(context: Context, params: TrainingParams) -> None:
    examples = _losses_of_head if context.pool.label_kind == "class" else _losses_of_caller
    features, rows, losses = examples(context)
    space = context.space()
    inputs = features(space.take(rows))
    with context.monitor.phase("train"), torch.enable_grad():
        module = _train(context, inputs, losses, params.steps)
    predicted = space.map(lambda block: module(features(block))[:, 0], context.candidates)
    context.batch.take_best(context.candidates, predicted, "The model's loss on it is predicted to be high.")


def _losses_of_caller(context: Context) -> Examples:
    """The engine cannot score boxes or spans against a label, so a labelled item's `score` is its loss."""
    scores, rows = context.pool.scores, context.pool.labelled
    if scores is None or len(rows := rows[np.isfinite(scores[rows])]) < 2:
        raise MissingInput("Fewer than two labelled items have your model's loss as their score")
    rows = context.sample(rows, TRAINING_ROWS, None)
    losses = torch.as_tensor(scores[rows], device=context.device)
    return lambda points: as_inputs(points) / points.shape[1] ** 0.5, rows, losses


def _losses_of_head(context: Context) -> Examples:
    pool, head = context.pool, trained_head(context.items)
    if head is None or pool.labels is None:
        raise MissingInput("The built-in head needs embeddings and labels of two classes")
    if pool.probabilities is not None:
        context.warn("ll4al predicts the loss of the built-in head, so your probabilities were not used.")
    space = context.space()

    def features(points: Tensor) -> Tensor:
        """The head's two layers: its input, and its highest probabilities."""
        probabilities = head.predict(points)
        highest = probabilities.topk(min(TOP_CLASSES, probabilities.shape[1])).values
        return torch.cat([as_inputs(points) / space.width**0.5, highest], 1)

    rows = context.sample(pool.labelled, TRAINING_ROWS, None)
    points = space.take(rows)
    labels = torch.as_tensor(pool.labels[np.searchsorted(pool.labelled, rows)], device=context.device)
    return features, rows, nn.functional.cross_entropy(head.logits(points), labels.long(), reduction="none")


def ranking_loss(predicted: Tensor, losses: Tensor) -> Tensor:
    """Pair the two halves. A pair costs nothing once it is in the right order by the margin."""
    first, second = predicted.chunk(2)
    first_loss, second_loss = losses.chunk(2)
    return nn.functional.margin_ranking_loss(first, second, (first_loss - second_loss).sign(), MARGIN)


def _train(context: Context, inputs: Tensor, losses: Tensor, steps: int) -> nn.Module:
    module = perceptron(context, inputs.shape[1], HIDDEN, 1)
    optimiser = torch.optim.Adam(module.parameters(), LEARNING_RATE, fused=True)
    for step in range(steps):
        context.monitor.tick(step / steps)
        drawn = minibatch(context, len(inputs))
        descend(optimiser, ranking_loss(module(inputs[drawn])[:, 0], losses[drawn]))
    return module
