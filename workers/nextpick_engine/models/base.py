"""What every model offers, whatever its task."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.pool import Rows

State = dict[str, Any]
"""NumPy arrays of numbers, and JSON values: what can be stored without pickle."""


@dataclass(frozen=True)
class Labelled:
    """What a model learns from."""

    points: Tensor
    """Centred and scaled, as a `Space` gives them."""
    labels: NDArray[Any]
    """For each point a class index, a boolean row of classes, or a number."""
    class_count: int = 0
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    monitor: Monitor = field(default_factory=Monitor)


class Model(Protocol):
    kind: ClassVar[str]
    """Names the class in a stored model."""

    def predict(self, points: Tensor) -> Tensor:
        """(points, classes) probabilities, or for regression (points, 1) values."""

    def state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State, device: torch.device) -> Self: ...


class Head(Model, Protocol):
    """A model that is quick enough to fit anew for every selection."""

    @classmethod
    def affordable(cls, labels: NDArray[Any], class_count: int, width: int, rng: np.random.Generator) -> Rows:
        """Positions in `labels`: all of them, or a sample where there are very many."""

    @classmethod
    def fit(cls, data: Labelled) -> Self: ...


class TensorFields:
    """The state of a dataclass whose fields are tensors and JSON values."""

    def state(self) -> State:
        return {name: v.cpu().numpy() if isinstance(v, Tensor) else v for name, v in vars(self).items()}

    @classmethod
    def from_state(cls, state: State, device: torch.device) -> Self:
        arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
        return cls(**state | {name: torch.tensor(array, device=device) for name, array in arrays.items()})
