"""A trained model: it predicts from vectors in the pool's own units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.models.network import Network
from nextpick_engine.models.trees import Trees
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import block_rows
from nextpick_engine.numerics.space import standardise_
from nextpick_engine.numerics.storage import Pass, array_reader, run_pass
from nextpick_engine.pool import Floats, Rows


class OutOfFold(NamedTuple):
    rows: Rows
    """Labelled rows of the pool."""
    predictions: Floats
    """For each, what `TrainedModel.predict` gives, but from a fit without its label."""


@dataclass(frozen=True)
class TrainedModel:
    task: str
    centre: Tensor
    scale: float
    parts: list[tuple[float, Network | Trees]]
    """Shares that sum to 1, and the models whose predictions they average."""
    method: str
    """What counts most in the model: linear, kernel, graph, trees, names or suggestions."""
    out_of_fold: OutOfFold | None = None

    @property
    def dimension(self) -> int:
        return len(self.centre)

    def predict(self, vectors: Floats, rows: Rows | None = None, monitor: Monitor | None = None) -> Floats:
        """(rows, classes) probabilities, or for regression (rows, 1) values. By default, of every row."""
        device = self.centre.device
        chosen = np.arange(len(vectors)) if rows is None else rows
        work = Pass(self.outputs, block_rows(device, self.dimension))
        return run_pass(array_reader(vectors, device), work, chosen, monitor or Monitor()).cpu().numpy()

    def outputs(self, vectors: Tensor) -> Tensor:
        """On the model's device. It may overwrite the vectors."""
        points = standardise_(vectors.to(self.centre.device), self.centre, self.scale)
        return torch.stack([share * model.predict(points) for share, model in self.parts]).sum(0)
