"""What a pass over a pool asks of each item. These are here so that parts can find them by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from nextpick.inference import Card, OnnxModel
from nextpick_engine.numerics.space import unit_length
from nextpick_worker.models.onnx_file import as_torch


def nearest_direction(directions: Tensor, points: Tensor) -> Tensor:
    """(rows, 2): the largest cosine, and the direction that has it."""
    cosine, index = (unit_length(points) @ directions.T).max(1)
    return torch.stack([cosine.clamp_(-1, 1), index.float()], 1)


@dataclass
class OnnxScorer:
    """A stored model. It is opened at first use, on the worker that it was sent to."""

    onnx: bytes
    card: str

    def outputs(self, vectors: Tensor) -> Tensor:
        if vectors.is_cuda and (function := self._on_gpu) is not None:
            return function(vectors)
        return torch.from_numpy(self._model.outputs(vectors.cpu().numpy()))

    @cached_property
    def _on_gpu(self) -> Callable[[Tensor], Tensor] | None:
        return as_torch(self.onnx)

    @cached_property
    def _model(self) -> OnnxModel:
        return OnnxModel(self.onnx, Card.model_validate_json(self.card))
