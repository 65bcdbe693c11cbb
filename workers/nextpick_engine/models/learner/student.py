"""The small network that learns the teacher's scores over the pool.

It starts as the linear fit to those scores. Its inputs get noise, so that it also learns what lies between
the items. Where classes are clusters, the scores stay as they are under that noise. Where the teacher is
linear, they must move with it: `follow`, from 0 to 1, says how far they do.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

# The class `Adam` would import torch's compiler, which takes longer than the training.
from torch.optim.adam import adam

from nextpick_engine.models.learner.views import Views
from nextpick_engine.models.network import Link, Network, apply_link
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.products import fast_dtype, products
from nextpick_engine.pool import Numbers

HIDDEN = 384
BATCH = 256
LEAST_EPOCHS, MOST_EPOCHS = 15, 60
LEAST_STEPS, USUAL_STEPS, MOST_STEPS = 60, 600, 1200
MOST_PRODUCTS = 4e10
"""Multiplications in all of training."""
FAR_OFF, SHORTENED_TO = 0.2, 240
"""If the linear start gives another class than the teacher to a smaller share of the items, training is
shorter in proportion, down to so many steps."""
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
        # One vector holds all weights, each over its own rate of learning, so that Adam takes one call.
        rates = [0.3, min(1, 6 / math.sqrt(count)), 1, 1, 1]
        self._shapes = [each.shape for each in starts]
        self._rates = torch.cat(
            [each.new_full((each.numel(),), rate) for each, rate in zip(starts, rates, strict=True)]
        )
        self._values = torch.cat([each.flatten() for each in starts]) / self._rates
        affordable = MOST_PRODUCTS / (BATCH * (2 * len(self._values) + HIDDEN * outputs))
        epoch = len(points) / BATCH
        wanted = min(max(USUAL_STEPS, LEAST_EPOCHS * epoch), MOST_EPOCHS * epoch)
        steps, effort = max(LEAST_STEPS, min(wanted, MOST_STEPS, affordable)), 1.0
        if link == "softmax":
            differs = torch.addmm(bias, inputs[some], weights).argmax(1) != scores[some].argmax(1)
            effort = min(1, max(float(differs.float().mean()) / FAR_OFF, SHORTENED_TO / steps))
        self.steps, self._rate = int(effort * steps), RATE / effort**0.5

    def fit(self, weights: Numbers, steps: int, rate: float = 1.0) -> None:
        """Adam on rows drawn in proportion to `weights`. Its rate rises briefly, then falls to zero."""
        size = min(BATCH, max(4 * len(weights), 64))
        drawn = self._rng.choice(len(weights), (steps, size), p=weights / weights.sum())
        mean, square, scratch = (torch.zeros_like(self._values) for _ in range(3))
        current, gradient = (torch.empty_like(scratch, dtype=self._inputs.dtype) for _ in range(2))
        parameters, slopes, count = self._split(current), self._split(gradient), scratch.new_zeros(())
        for step, rows in enumerate(torch.as_tensor(drawn, device=self._scores.device), 1):
            self._monitor.tick(step / steps)
            start = int(self._rng.integers(len(self._noise) - size))
            inputs = self._inputs.index_select(0, rows).add_(self._noise[start : start + size])
            scores = self._scores.index_select(0, rows).add_(self._shifts[start : start + size])
            current.copy_(torch.mul(self._values, self._rates, out=scratch))
            self._differentiate(parameters, inputs, self._predictions(scores), slopes)
            adam(
                [self._values],
                [scratch.copy_(gradient)],
                [mean],
                [square],
                [],
                [count],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.99,
                lr=rate * self._rate * min(10 * step / steps, 1.1 * (1 - step / (steps + 1)), 1),
                # Just enough to keep denormal numbers out of a dead unit's averages.
                weight_decay=1e-9,
                eps=1e-5,
                maximize=False,
            )

    def network(self) -> Network:
        """The same function, of the points themselves."""
        direct, hidden, bias, hidden_bias, output = self._split(self._values * self._rates)
        weights, rest = self._leading @ direct[:, : self._count].T, direct[:, self._count :]
        if rest.shape[1]:
            weights += self._rest * self._remainder(rest).T
        return Network(
            self._link, weights, bias, self._leading @ hidden.T, hidden_bias, output.T.contiguous()
        )

    def _split(self, vector: Tensor) -> list[Tensor]:
        parts = vector.split([shape.numel() for shape in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _differentiate(
        self, parameters: list[Tensor], inputs: Tensor, targets: Tensor, slopes: list[Tensor]
    ) -> None:
        """Backpropagation of the summed loss. At this size autograd takes half as long again."""
        direct, hidden, bias, hidden_bias, output = parameters
        leading = inputs[:, : self._count].contiguous()
        units = linear(leading, hidden, hidden_bias).relu_()
        scores = linear(inputs, direct, bias).addmm_(units, output.T).float()
        errors = self._predictions(scores).sub_(targets).to(inputs.dtype)
        back = torch.ops.aten.threshold_backward(errors @ output, units, 0)
        torch.mm(errors.T, inputs, out=slopes[0])
        torch.mm(back.T, leading, out=slopes[1])
        torch.sum(errors, 0, out=slopes[2])
        torch.sum(back, 0, out=slopes[3])
        torch.mm(errors.T, units, out=slopes[4])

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
    columns = (inputs - centre).T.contiguous()
    gram = products(columns, columns)
    gram.diagonal().add_(0.1 * gram.trace() / len(inputs) + 1e-4 * gram.diagonal().max() + 1e-3)
    weights = torch.linalg.solve(gram, products(columns, (scores - mean).T))
    return weights, mean - centre @ weights
