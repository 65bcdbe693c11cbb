"""A model's class and confidence for each row, packed into a job's artifact."""

from base64 import b64decode
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick_server.store import artifacts
from nextpick_server.work import views

KIND = views.Kind("predict")
_STEPS = 10_000


def pack(indexes: NDArray[np.int64], confidences: NDArray[np.float32]) -> bytes:
    """An index of -1 is no prediction."""
    return np.column_stack([indexes, np.rint(confidences * _STEPS)]).astype("<i2").tobytes()


class Predictions:
    def __init__(self, conn: Connection, output: dict[str, Any]) -> None:
        # Release 0.1.0 kept the head's in the output itself.
        packed = b64decode(output["pairs"]) if "pairs" in output else artifacts.read(conn, output["job"])
        self.model: str = output.get("model", "head")
        self._classes: list[str] = output["classes"]
        self._pairs = np.frombuffer(packed, "<i2").reshape(-1, 2)

    def of(self, row: int) -> tuple[str, float] | tuple[None, None]:
        index, steps = self._pairs[row].tolist() if row < len(self._pairs) else (-1, 0)
        return (None, None) if index < 0 else (self._classes[index], steps / _STEPS)
