"""Distillation (Hinton et al. 2015): a small network learns the teacher's scores over the pool.

It starts as the linear fit to those scores. Its inputs get noise, so that it also learns what lies between
the items. Where classes are clusters, the scores stay as they are under that noise. Where the teacher is
linear, they must move with it: `follow`, from 0 to 1, says how far they do.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextpick_engine.models.learner.views import Views
from nextpick_engine.models.network import Link, Network, apply_link
from nextpick_engine.monitor import Monitor

HIDDEN = 384
BATCH = 256
EPOCHS = 60
LEAST_STEPS, MOST_STEPS = 60, 1200
MOST_PRODUCTS = 6e10
"""Multiplications in all of training."""
RATE = 0.01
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
        self._inputs = points @ self._leading
        if count < points.shape[1]:
            self._inputs = torch.cat([self._inputs, self._rest * self._remainder(points)], 1)
        width, outputs = self._inputs.shape[1], scores.shape[1]
        some = slice(None, None, 1 + len(points) // 1000)
        gaps = self._inputs[some] - self._inputs[views.neighbours[some, 0]]
        self._noise = self._normal(min(NOISE_ROWS, 16 * len(points)), width) * (
            NOISE[link] * gaps.square().mean(0).sqrt()
        )
        linear, bias = _least_squares(self._inputs, scores)
        self._shifts = self._noise @ linear * follow
        hidden, hidden_bias = self._normal(count, HIDDEN) / count**0.5, self._normal(HIDDEN) / 2
        starts = [linear, bias, hidden, hidden_bias, points.new_zeros(HIDDEN, outputs)]
        # One flat vector lets Adam move all weights in a few operations.
        self._values = torch.cat([each.flatten() for each in starts])
        self._gradient, self._rates = torch.zeros_like(self._values), torch.ones_like(self._values)
        self._weights, self._slopes, rates = (
            [
                part.view_as(like)
                for part, like in zip(flat.split([s.numel() for s in starts]), starts, strict=True)
            ]
            for flat in (self._values, self._gradient, self._rates)
        )
        rates[0].fill_(0.3)
        rates[2].fill_(min(1, 6 / math.sqrt(count)))
        affordable = MOST_PRODUCTS / (BATCH * (2 * len(self._values) + HIDDEN * outputs))
        self.steps = int(max(LEAST_STEPS, min(EPOCHS * len(points) / BATCH, MOST_STEPS, affordable)))

    def train(self, weights: NDArray[np.float64], steps: int, rate: float = 1.0) -> None:
        """Adam on rows drawn in proportion to `weights`. Its rate rises briefly, then falls to zero."""
        size = min(BATCH, 4 * len(weights))
        drawn = self._rng.choice(len(weights), (steps, size), p=weights / weights.sum())
        mean, square = torch.zeros_like(self._values), torch.zeros_like(self._values)
        for step, rows in enumerate(torch.as_tensor(drawn, device=mean.device), 1):
            self._monitor.tick(step / steps)
            start = int(self._rng.integers(len(self._noise) - size))
            inputs = self._inputs.index_select(0, rows).add_(self._noise[start : start + size])
            scores = self._scores.index_select(0, rows).add_(self._shifts[start : start + size])
            self._differentiate(inputs, self._predictions(scores))
            # The floors keep denormal numbers out of a dead unit's averages.
            mean.lerp_(self._gradient.add_(1e-15), 0.1)
            square.lerp_(self._gradient.square_().add_(1e-10), 0.01)
            length = rate * RATE * min(10 * step / steps, 1.1 * (1 - step / (steps + 1)), 1)
            length *= (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            self._values.addcmul_(square.rsqrt().mul_(mean), self._rates, value=-length)

    def network(self) -> Network:
        """The same function, of the points themselves."""
        linear, bias, hidden, hidden_bias, output = (each.clone() for each in self._weights)
        weights, rest = self._leading @ linear[: self._count], linear[self._count :]
        if len(rest):
            weights += self._rest * self._remainder(rest.T).T
        return Network(self._link, weights, bias, self._leading @ hidden, hidden_bias, output)

    def _differentiate(self, inputs: Tensor, targets: Tensor) -> None:
        """Backpropagation of the summed loss, whose slope in the scores is prediction − target."""
        linear, bias, first, first_bias, second = self._weights
        leading = inputs[:, : self._count]
        hidden = torch.addmm(first_bias, leading, first).relu_()
        errors = self._predictions(torch.addmm(bias, inputs, linear).addmm_(hidden, second)).sub_(targets)
        torch.mm(inputs.T, errors, out=self._slopes[0])
        torch.sum(errors, 0, out=self._slopes[1])
        torch.mm(hidden.T, errors, out=self._slopes[4])
        back = (errors @ second.T).mul_(hidden.sign_())
        torch.mm(leading.T, back, out=self._slopes[2])
        torch.sum(back, 0, out=self._slopes[3])

    def _predictions(self, scores: Tensor) -> Tensor:
        if self._link == "softmax":
            scores -= scores.amax(1, keepdim=True)
        if self._link != "identity":
            scores.clamp_(-LARGEST_SCORE, LARGEST_SCORE)
        return apply_link(scores, self._link)

    def _remainder(self, vectors: Tensor) -> Tensor:
        return vectors - vectors @ self._axes @ self._axes.T

    def _normal(self, *shape: int) -> Tensor:
        return torch.as_tensor(self._rng.standard_normal(shape, np.float32), device=self._inputs.device)


def _least_squares(inputs: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """Weights and bias, with a ridge of about one item."""
    centre, mean = inputs.mean(0), scores.mean(0)
    centred = inputs - centre
    gram = centred.T @ centred
    gram.diagonal().add_(0.1 * gram.trace() / len(inputs) + 1e-4 * gram.diagonal().max() + 1e-3)
    weights = torch.linalg.solve(gram, centred.T @ (scores - mean))
    return weights, mean - centre @ weights
