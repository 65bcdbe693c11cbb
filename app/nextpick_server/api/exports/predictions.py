"""The head's class and confidence for each row, packed into a job's output."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick_server.work import views

KIND = views.Kind("predict")
_STEPS = 10_000


def pack(
    classes: Sequence[str], indexes: NDArray[np.int64], confidences: NDArray[np.float32]
) -> dict[str, Any]:
    """An index of -1 is no prediction."""
    pairs = np.column_stack([indexes, np.rint(confidences * _STEPS)]).astype("<i2")
    return {"classes": list(classes), "pairs": b64encode(pairs.tobytes()).decode()}


class Predictions:
    def __init__(self, output: dict[str, Any]) -> None:
        self._classes: list[str] = output["classes"]
        self._pairs = np.frombuffer(b64decode(output["pairs"]), "<i2").reshape(-1, 2)

    def of(self, row: int) -> tuple[str, float] | tuple[None, None]:
        index, steps = self._pairs[row].tolist() if row < len(self._pairs) else (-1, 0)
        return (None, None) if index < 0 else (self._classes[index], steps / _STEPS)
