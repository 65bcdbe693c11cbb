"""What a pass over a pool asks of each item. These are here so that parts can find them by name."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from nextpick.inference import Card, OnnxModel
from nextpick_engine.numerics.space import unit_length


def nearest_direction(directions: Tensor, points: Tensor) -> Tensor:
    """(rows, 2): the largest cosine, and the direction that has it."""
    cosine, index = (unit_length(points) @ directions.T).max(1)
    return torch.stack([cosine.clamp_(-1, 1), index.float()], 1)


@dataclass
class StoredModel:
    onnx: bytes
    card: str

    def outputs(self, vectors: Tensor) -> Tensor:
        return torch.from_numpy(self._model.outputs(vectors.cpu().numpy()))

    @cached_property
    def _model(self) -> OnnxModel:
        return OnnxModel(self.onnx, Card.model_validate_json(self.card))
