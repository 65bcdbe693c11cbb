"""Small networks, trained from scratch, that hand the strategy their own features and probabilities."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from nextpick_engine.pool import Floats, Rows
from nextpick_tools.simulation.errors import SimulationError
from nextpick_tools.simulation.learner import Scaler, View, flat

BLOCK_ROWS = 512


@dataclass(frozen=True)
class Network:
    prepare: Callable[[Floats], Tensor]
    stages: nn.Sequential
    """The last one gives the penultimate features."""
    output: nn.Linear
    every_stage: bool = False

    def train(
        self, inputs: Floats, labels: Rows, epochs: int, batch_size: int, rate: float, *, decay: bool
    ) -> None:
        """Adam on the cross-entropy. With `decay`, the rate falls linearly to zero."""
        layers = nn.Sequential(self.stages, self.output)
        x, y = self.prepare(inputs), torch.from_numpy(labels)
        optimiser = torch.optim.Adam(layers.parameters(), rate, fused=True)
        batches = [rows for _ in range(epochs) for rows in torch.randperm(len(x)).split(batch_size)]
        for step, rows in enumerate(batches):
            if decay:
                optimiser.param_groups[0]["lr"] = rate * (1 - step / len(batches))
            optimiser.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(layers(x[rows]), y[rows]))
            optimiser.step()
        layers.eval()

    def classify(self, inputs: Floats) -> Rows:
        return torch.cat([logits.argmax(dim=1) for _, logits in self._blocks(inputs)]).numpy()

    def view(self, inputs: Floats) -> View:
        features, logits = zip(*self._blocks(inputs), strict=True)
        return View(torch.cat(features).numpy(), torch.cat(logits).softmax(dim=1).numpy())

    @torch.no_grad()
    def _blocks(self, inputs: Floats) -> Iterator[tuple[Tensor, Tensor]]:
        for start in range(0, len(inputs), BLOCK_ROWS):
            x = self.prepare(inputs[start : start + BLOCK_ROWS])
            outputs = []
            for stage in self.stages:
                x = stage(x)
                outputs.append(x)
            features = torch.cat([each.flatten(1) for each in outputs], dim=1) if self.every_stage else x
            yield features, self.output(x)


@dataclass(frozen=True)
class Mlp:
    """One hidden layer. The defaults are the MNIST protocol of Gilhuber et al. 2022."""

    epochs: int = 10
    hidden: int = 256
    batch_size: int = 64
    learning_rate: float = 0.01

    def fit(self, inputs: Floats, labels: Rows, class_count: int, seed: int) -> Network:
        # Images are already scaled, whereas vectors come in any units.
        scale = Scaler.fit(inputs) if inputs.ndim == 2 else flat
        with _seeded(seed):
            hidden = nn.Sequential(nn.Linear(inputs[0].size, self.hidden), nn.ReLU())
            network = Network(
                lambda block: torch.from_numpy(scale(block)),
                nn.Sequential(hidden),
                nn.Linear(self.hidden, class_count),
            )
            network.train(inputs, labels, self.epochs, self.batch_size, self.learning_rate, decay=False)
        return network


@dataclass(frozen=True)
class Vgg:
    """Stages of 3×3 convolution, batch normalisation and 2×2 pooling, then one hidden layer."""

    epochs: int = 15
    channels: tuple[int, ...] = (16, 32)
    """One for each stage."""
    hidden: int = 64
    batch_size: int = 32
    learning_rate: float = 0.006
    every_stage: bool = False
    """Join the outputs of all stages into the embedding, as the LPIPS-style distance needs."""

    def fit(self, inputs: Floats, labels: Rows, class_count: int, seed: int) -> Network:
        smallest = 2 ** len(self.channels)
        if inputs.ndim != 4 or min(inputs.shape[1:3]) < smallest:
            raise SimulationError(
                f"The vgg learner needs images of at least {smallest}×{smallest} pixels, "
                f"but the items have shape {inputs.shape[1:]}."
            )
        _, height, width, depth = inputs.shape
        with _seeded(seed):
            stages = nn.Sequential()
            for before, after in zip((depth, *self.channels), self.channels, strict=False):
                convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
                stages.append(nn.Sequential(convolution, nn.BatchNorm2d(after), nn.MaxPool2d(2), nn.ReLU()))
            cells = math.prod((height // smallest, width // smallest, self.channels[-1]))
            stages.append(nn.Sequential(nn.Flatten(), nn.Linear(cells, self.hidden), nn.ReLU()))
            network = Network(_channels_first, stages, nn.Linear(self.hidden, class_count), self.every_stage)
            network.train(inputs, labels, self.epochs, self.batch_size, self.learning_rate, decay=True)
        return network


def _channels_first(images: Floats) -> Tensor:
    # Only the axes move. Memory stays channels-last, which CPU convolutions and pooling prefer.
    return torch.from_numpy(np.ascontiguousarray(images)).permute(0, 3, 1, 2)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Layers draw their first weights from torch's global generator: borrow it and put it back."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
