"""The head for classification: softmax regression, its temperature set on held-out labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.models.discriminant import discriminant
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.lbfgs import minimise
from nextpick_engine.numerics.products import products
from nextpick_engine.pool import Rows

PENALTY = 0.01
"""Of half the squared weights, against the summed loss, on points of mean squared length 1."""
STEPS = 30
FOLDS = 5
ENOUGH_HELD_OUT = 300
MOST_LABELS = 20_000
MOST_PRODUCTS = 600_000_000
"""Labels × dimensions × classes in one step of training."""
MANY_CLASSES = 500
"""With more, the weights come in closed form: even two labels of each would make the steps too dear."""
UNSEEN_LOGIT = -30.0
BIAS_INPUT = 0.5
"""A constant column of this value stands for the bias."""


@dataclass(frozen=True)
class SoftmaxHead:
    weights: Tensor
    """(dimensions, classes), already divided by the temperature, as is `bias`."""
    bias: Tensor
    temperature: Tensor

    def logits(self, points: Tensor) -> Tensor:
        return torch.addmm(self.bias, points, self.weights)

    def predict(self, points: Tensor) -> Tensor:
        return self.logits(points).softmax(1)

    @classmethod
    def fit(
        cls, points: Tensor, labels: Rows, class_count: int, rng: np.random.Generator, monitor: Monitor
    ) -> Self:
        """A class that no label names gets a probability near zero."""
        class_count = max(class_count, int(labels.max()) + 1)
        seen, compact = np.unique(labels, return_inverse=True)
        inputs = torch.nn.functional.pad(points, (0, 1), value=BIAS_INPUT)
        fit = _in_closed_form if len(seen) > MANY_CLASSES else _by_descent
        solution, temperature = fit(inputs, compact, rng, monitor)
        solution = solution / temperature

        columns = torch.as_tensor(seen, dtype=torch.int64, device=points.device)
        weights = points.new_zeros(points.shape[1], class_count)
        bias = points.new_full((class_count,), UNSEEN_LOGIT)
        weights[:, columns], bias[columns] = solution[:-1], BIAS_INPUT * solution[-1]
        return cls(weights, bias, bias.new_full((), temperature))


def affordable(labels: Rows, class_count: int, width: int, rng: np.random.Generator) -> Rows:
    """Positions of the labels to fit. A sample has each class in proportion, and a few of every class."""
    class_count = max(class_count, int(labels.max()) + 1)
    limit = max(2 * class_count, 2000, min(MOST_LABELS, MOST_PRODUCTS // (width * class_count)))
    if len(np.unique(labels)) > MANY_CLASSES:
        limit = max(limit, MOST_LABELS)
    if len(labels) <= limit:
        return np.arange(len(labels))
    return stratified_order(labels, rng, keep_rare=True)[:limit]


def _by_descent(
    inputs: Tensor, labels: Rows, rng: np.random.Generator, monitor: Monitor
) -> tuple[Tensor, float]:
    targets = torch.as_tensor(labels, device=inputs.device)
    solution = inputs.new_zeros(inputs.shape[1], int(labels.max()) + 1)
    logits, answers, solutions = [], [], []
    for held_out in _folds(labels, rng):
        mask = torch.as_tensor(held_out, device=inputs.device)
        solutions.append(solve(inputs[~mask], targets[~mask], solution, STEPS * 2 // 3, monitor))
        logits.append(inputs[mask] @ solutions[-1])
        answers.append(targets[mask])
    temperature = _temperature(torch.cat(logits), torch.cat(answers)) if logits else 1.0
    start = torch.stack(solutions).mean(0) if solutions else solution
    return solve(inputs, targets, start, STEPS, monitor), temperature


def _in_closed_form(
    inputs: Tensor, labels: Rows, rng: np.random.Generator, monitor: Monitor
) -> tuple[Tensor, float]:
    targets, count = torch.as_tensor(labels, device=inputs.device), int(labels.max()) + 1

    def solved(chosen: Tensor | slice) -> Tensor:
        monitor.tick()
        weights, bias = discriminant(inputs[chosen, :-1], targets[chosen], count)
        return torch.cat([weights, bias[None] / BIAS_INPUT])

    if not (folds := _folds(labels, rng)):
        return solved(slice(None)), 1.0
    held_out = rng.permutation(np.flatnonzero(folds[0]))[:ENOUGH_HELD_OUT]
    mask = torch.as_tensor(np.isin(np.arange(len(labels)), held_out), device=inputs.device)
    return solved(slice(None)), _temperature(inputs[mask] @ solved(~mask), targets[mask])


def solve(
    inputs: Tensor, targets: Tensor, start: Tensor, steps: int, monitor: Monitor, counts: Tensor | None = None
) -> Tensor:
    """The weights. `counts` says how much each label counts."""
    where = targets[:, None]
    minus_one = inputs.new_full(where.shape, -1.0)
    counted = inputs.new_ones(len(inputs)) if counts is None else counts
    columns = (inputs * counted[:, None]).T.contiguous()

    def objective(weights: Tensor) -> tuple[Tensor, Tensor]:
        log_p = products(inputs, weights.T).log_softmax(1)
        loss = PENALTY / 2 * weights.square().sum() - counted @ log_p.gather(1, where)[:, 0]
        # The floor keeps denormal numbers, which are very slow, out of the product.
        errors = log_p.clamp_min_(-40).exp_().scatter_add_(1, where, minus_one)
        return loss, products(columns, errors.T).add_(weights, alpha=PENALTY)

    return minimise(objective, start, steps, monitor)


def stratified_order(labels: Rows, rng: np.random.Generator, *, keep_rare: bool) -> Rows:
    """A shuffle in which every stretch has each class in proportion; `keep_rare` puts a few of each first."""
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels)
    place = np.arange(len(labels)) - (counts.cumsum() - counts)[labels[by_class]]
    share = (place + rng.random(len(counts))[labels[by_class]]) / counts[labels[by_class]]
    if keep_rare:
        share = np.where(place < 10, place - 10.0, share)
    return by_class[np.argsort(share, kind="stable")]


def _folds(labels: Rows, rng: np.random.Generator) -> list[np.ndarray]:
    """Masks of held-out labels: as many folds as give enough. A class's only label is never held out."""
    order = stratified_order(labels, rng, keep_rare=False)
    order = order[np.bincount(labels)[labels[order]] > 1]
    if len(order) < FOLDS:
        return []
    wanted = -(-ENOUGH_HELD_OUT * FOLDS // len(order))
    return [np.isin(np.arange(len(labels)), part) for part in np.array_split(order, FOLDS)[:wanted]]


def _temperature(logits: Tensor, answers: Tensor) -> float:
    """The temperature of least held-out loss, drawn towards 1 so that a few labels cannot make it extreme."""
    log_temperatures = torch.linspace(-1.5, 2.5, 33, device=logits.device)
    losses = [
        torch.nn.functional.cross_entropy(logits / log_t.exp(), answers, reduction="sum") + log_t.square()
        for log_t in log_temperatures
    ]
    return float(log_temperatures[torch.stack(losses).argmin()].exp())
