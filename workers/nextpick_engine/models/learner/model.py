"""A trained model: it predicts from vectors in the pool's own units, and can be stored."""

import io
import json
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.models.base import Model
from nextpick_engine.models.learner.inputs import Figures
from nextpick_engine.models.network import Network
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import block_rows
from nextpick_engine.numerics.space import standardise_
from nextpick_engine.numerics.storage import Pass, array_reader, run_pass
from nextpick_engine.pool import Floats, Rows
from nextpick_worker.models.trees import Trees

FORMAT = 1
KINDS: dict[str, type[Model]] = {Network.kind: Network, Trees.kind: Trees}
CPU = torch.device("cpu")


@dataclass(frozen=True)
class TrainedModel:
    task: str
    centre: Tensor
    scale: float
    parts: list[tuple[float, Model]]
    """Shares that sum to 1, and the models whose predictions they average."""
    figures: Figures

    @property
    def dimension(self) -> int:
        return len(self.centre)

    def predict(self, vectors: Floats, rows: Rows | None = None, monitor: Monitor | None = None) -> Floats:
        """(rows, classes) probabilities, or for regression (rows, 1) values. By default, of every row."""
        chosen = np.arange(len(vectors)) if rows is None else rows
        work = Pass(self.outputs, block_rows(CPU, self.dimension))
        return run_pass(array_reader(vectors, CPU), work, chosen, monitor or Monitor()).numpy()

    def outputs(self, vectors: Tensor) -> Tensor:
        """It overwrites the vectors."""
        points = standardise_(vectors.cpu(), self.centre, self.scale)
        return torch.stack([share * model.predict(points) for share, model in self.parts]).sum(0)

    def to_bytes(self) -> bytes:
        """An .npz of numeric arrays, one of which holds the rest as JSON."""
        arrays, parts = {"centre": self.centre.numpy()}, []
        for index, (share, model) in enumerate(self.parts):
            state = model.state()
            own = [name for name, value in state.items() if isinstance(value, np.ndarray)]
            arrays |= {f"{index}.{name}": state.pop(name) for name in own}
            parts.append({"share": share, "kind": model.kind, "arrays": own, "values": state})
        header = {"format": FORMAT, "task": self.task, "scale": self.scale, "parts": parts}
        arrays["header"] = np.frombuffer(
            json.dumps(header | {"figures": asdict(self.figures)}).encode(), "u1"
        )
        file = io.BytesIO()
        np.savez(file, **arrays)  # type: ignore[arg-type]
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] > FORMAT:
                raise ValueError("The model was stored by a newer release of nextpick.")
            parts = []
            for index, part in enumerate(header["parts"]):
                state = part["values"] | {name: arrays[f"{index}.{name}"] for name in part["arrays"]}
                parts.append((part["share"], KINDS[part["kind"]].from_state(state, CPU)))
            centre = torch.tensor(arrays["centre"])
        return cls(header["task"], centre, header["scale"], parts, Figures(**header["figures"]))
