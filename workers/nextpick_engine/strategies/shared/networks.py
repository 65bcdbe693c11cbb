"""Parts of the small networks that `vaal` and `ll4al` train. They draw only on the selection's own seed."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from nextpick_engine.context import Context

MINIBATCH = 64
TRAINING_ROWS = 20_000
LONGEST = 10.0


def perceptron(context: Context, *widths: int) -> nn.Sequential:
    """Linear layers of those widths with a ReLU between each two."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layer = nn.Linear(inputs, outputs, device="meta").to_empty(device=context.device)
        nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear", generator=context.generator)
        nn.init.zeros_(layer.bias)
        layers += [layer, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def as_inputs(points: Tensor) -> Tensor:
    """Points of a `Space` with unit variance for each coordinate, and outliers drawn in."""
    return points.renorm(2, 0, LONGEST) * float(points.shape[1] ** 0.5)


def minibatch(context: Context, count: int) -> Tensor:
    return torch.randint(count, (MINIBATCH,), generator=context.generator, device=context.device)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    torch.autograd.backward(loss, inputs=optimiser.param_groups[0]["params"])
    optimiser.step()
