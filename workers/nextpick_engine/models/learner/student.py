"""The small network that learns the teacher's scores over the pool.

It starts as the linear fit to those scores. Its inputs get noise, so that it also learns what lies between
the items. Where classes are clusters, the scores stay as they are under that noise. Where the teacher is
linear, they must move with it: `follow`, from 0 to 1, says how far they do.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import linear

# The class `Adam` would import torch's compiler, which takes longer than the training.
from torch.optim.adam import adam

from nextpick_engine.models.learner.views import Views
from nextpick_engine.models.network import Link, Network, apply_link
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.products import fast_dtype, products

HIDDEN = 384
BATCH = 256
LEAST_EPOCHS, MOST_EPOCHS = 15, 60
LEAST_STEPS, USUAL_STEPS, MOST_STEPS = 60, 600, 1200
MOST_PRODUCTS = 4e10
"""Multiplications in all of training."""
RATE = 0.014
NOISE = {"softmax": 0.5, "sigmoid": 0.5, "identity": 0.2}
"""The length of the noise on an input, against the distance to a neighbour."""
NOISE_ROWS = 4096
LARGEST_SCORE = 30.0
"""Beyond it lie denormal probabilities, which are very slow."""


class Student:
    """The hidden layer reads the stretched principal axes. The linear part also reads what they leave."""

    def __init__(
        self,
        views: Views,
        scores: Tensor,
        follow: float,
        link: Link,
        rng: np.random.Generator,
        monitor: Monitor,
    ):
        self._scores, self._link, self._rng, self._monitor = scores, link, rng, monitor
        points, self._axes = views.points, views.axes
        self._count = count = self._axes.shape[1]
        # Inputs of unit variance suit Adam's steps.
        self._leading = self._axes * views.stretch * count**0.5
        self._rest = float(views.stretch.min() * count**0.5)
        inputs = products(points, self._leading.T)
        if count < points.shape[1]:
            inputs = torch.cat([inputs, self._rest * self._remainder(points)], 1)
        width, outputs = inputs.shape[1], scores.shape[1]
        some = slice(None, None, 1 + len(points) // 1000)
        gaps = inputs[some] - inputs[views.neighbours[some, 0]]
        noise = self._normal(min(NOISE_ROWS, max(16 * len(points), 2 * BATCH)), width) * (
            NOISE[link] * gaps.square().mean(0).sqrt()
        )
        weights, bias = _least_squares(inputs, scores)
        self._shifts = noise @ weights * follow
        dtype = fast_dtype(points.device)
        self._inputs, self._noise = inputs.to(dtype), noise.to(dtype)
        hidden, hidden_bias = self._normal(HIDDEN, count) / count**0.5, self._normal(HIDDEN) / 2
        starts = [weights.T.contiguous(), hidden, bias, hidden_bias, points.new_zeros(outputs, HIDDEN)]
        self._parameters = [each.requires_grad_() for each in starts]
        self._rates = [(slice(1), 0.3), (slice(1, 2), min(1, 6 / math.sqrt(count))), (slice(2, None), 1.0)]
        affordable = MOST_PRODUCTS / (BATCH * (2 * sum(map(torch.numel, starts)) + HIDDEN * outputs))
        epoch = len(points) / BATCH
        wanted = min(max(USUAL_STEPS, LEAST_EPOCHS * epoch), MOST_EPOCHS * epoch)
        self.steps = int(max(LEAST_STEPS, min(wanted, MOST_STEPS, affordable)))

    def fit(self, weights: NDArray[np.float64], steps: int, rate: float = 1.0) -> None:
        """Adam on rows drawn in proportion to `weights`. Its rate rises briefly, then falls to zero."""
        size, parameters = min(BATCH, max(4 * len(weights), 64)), self._parameters
        drawn = self._rng.choice(len(weights), (steps, size), p=weights / weights.sum())
        means, squares = ([torch.zeros_like(each) for each in parameters] for _ in range(2))
        counts = [self._scores.new_zeros(()) for _ in parameters]
        for step, rows in enumerate(torch.as_tensor(drawn, device=self._scores.device), 1):
            self._monitor.tick(step / steps)
            start = int(self._rng.integers(len(self._noise) - size))
            inputs = self._inputs.index_select(0, rows).add_(self._noise[start : start + size])
            scores = self._scores.index_select(0, rows).add_(self._shifts[start : start + size])
            gradients = self._gradients(inputs, self._predictions(scores))
            length = rate * RATE * min(10 * step / steps, 1.1 * (1 - step / (steps + 1)), 1)
            for part, factor in self._rates:
                adam(
                    parameters[part],
                    gradients[part],
                    means[part],
                    squares[part],
                    [],
                    counts[part],
                    fused=True,
                    amsgrad=False,
                    beta1=0.9,
                    beta2=0.99,
                    lr=length * factor,
                    # Just enough to keep denormal numbers out of a dead unit's averages.
                    weight_decay=1e-9,
                    eps=1e-5,
                    maximize=False,
                )

    def network(self) -> Network:
        """The same function, of the points themselves."""
        direct, hidden, bias, hidden_bias, output = (each.detach().clone() for each in self._parameters)
        weights, rest = self._leading @ direct[:, : self._count].T, direct[:, self._count :]
        if rest.shape[1]:
            weights += self._rest * self._remainder(rest).T
        return Network(
            self._link, weights, bias, self._leading @ hidden.T, hidden_bias, output.T.contiguous()
        )

    @torch.enable_grad()
    def _gradients(self, inputs: Tensor, targets: Tensor) -> list[Tensor]:
        """Of the summed loss, whose slope in the scores is prediction − target."""
        direct, hidden, bias, hidden_bias, output = (each.to(inputs.dtype) for each in self._parameters)
        units = linear(inputs[:, : self._count], hidden, hidden_bias).relu_()
        scores = torch.addmm(linear(inputs, direct, bias), units, output.T).float()
        errors = self._predictions(scores.detach().clone()).sub_(targets)
        return list(torch.autograd.grad(scores.flatten() @ errors.flatten(), self._parameters))

    def _predictions(self, scores: Tensor) -> Tensor:
        if self._link == "softmax":
            scores -= scores.amax(1, keepdim=True)
        if self._link != "identity":
            scores.clamp_(-LARGEST_SCORE, LARGEST_SCORE)
        return apply_link(scores, self._link)

    def _remainder(self, vectors: Tensor) -> Tensor:
        return vectors - products(products(vectors, self._axes.T), self._axes)

    def _normal(self, *shape: int) -> Tensor:
        return torch.as_tensor(self._rng.standard_normal(shape, np.float32), device=self._scores.device)


def _least_squares(inputs: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """Weights and bias, with a ridge of about one item."""
    centre, mean = inputs.mean(0), scores.mean(0)
    centred = inputs - centre
    gram = centred.T @ centred
    gram.diagonal().add_(0.1 * gram.trace() / len(inputs) + 1e-4 * gram.diagonal().max() + 1e-3)
    weights = torch.linalg.solve(gram, centred.T @ (scores - mean))
    return weights, mean - centre @ weights
