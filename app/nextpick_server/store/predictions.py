"""A model's class and confidence for each row, packed into a job's artifact."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick_server.store import artifacts

_STEPS = 10_000


def pack(indexes: NDArray[np.int64], confidences: NDArray[np.float64]) -> bytes:
    """An index of -1 is no prediction, and a confidence of 0 is an unknown one."""
    return np.column_stack([indexes, np.rint(confidences * _STEPS)]).astype("<i2").tobytes()


class Predictions:
    def __init__(self, conn: Connection, output: dict[str, Any]) -> None:
        packed = artifacts.read(conn, output["job"])
        self.model: str = output["model"]
        self._classes: list[str] = output["classes"]
        self._pairs = np.frombuffer(packed, "<i2").reshape(-1, 2)

    def of(self, rows: NDArray[np.int64], shown: NDArray[np.bool_]) -> tuple[list[Any], list[Any]]:
        """The class and the confidence of each row, or None."""
        shown = shown & (rows < len(self._pairs))
        pairs = np.full((len(rows), 2), -1)
        pairs[shown] = self._pairs[rows[shown]]
        confidences = (pairs[:, 1] / _STEPS).astype(object)
        confidences[(pairs[:, 0] < 0) | (pairs[:, 1] == 0)] = None
        return np.array([*self._classes, None], object)[pairs[:, 0]].tolist(), confidences.tolist()

    def rows_with(self, name: str | None, least: float | None, most: float | None) -> NDArray[np.int64]:
        """Those predicted as that class, with a confidence within the bounds. None allows any."""
        indexes, steps = self._pairs.T
        chosen = indexes >= 0
        if name is not None:
            chosen &= indexes == (self._classes.index(name) if name in self._classes else -1)
        if least is not None or most is not None:
            confidences = steps / _STEPS
            chosen &= (
                (steps > 0) & (confidences >= (least or 0)) & (confidences <= (1 if most is None else most))
            )
        return np.flatnonzero(chosen)
