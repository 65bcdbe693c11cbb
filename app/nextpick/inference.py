"""An exported model: its card, and its predictions from vectors. Needs no torch."""

from typing import Any, Literal, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field

MODEL_FILE, CARD_FILE = "model.onnx", "card.json"
CARD_FORMAT = 1
INPUT = "embeddings"
_ROWS_AT_ONCE = 4096


def output_name(task: str) -> str:
    return "values" if task == "regression" else "probabilities"


class Embedder(BaseModel):
    """The Hugging Face model that turns an item into its vector, which is then scaled to unit length."""

    model: str
    revision: str | None = None
    field: Literal["text", "image"]
    method: int | None = None
    """2 for sentence-transformers' own vectors. None for a space that release 0.1 began."""


class Card(BaseModel):
    """What `card.json` says. Further fields, such as where the model came from, are kept as they are."""

    model_config = ConfigDict(extra="allow")

    format: int = CARD_FORMAT
    task: str
    classes: list[str] = Field(description="The columns of `probabilities`. Empty for regression.")
    dimension: int
    embedder: Embedder | None = None
    embedder_is_tagger: bool = Field(False, description="For spans: `embedder` is a named-entity model.")
    table: dict[str, Any] | None = Field(None, description="How a table's row becomes a vector.")


class Prediction(NamedTuple):
    label: Any
    """A class, a list of classes (multi-label) or of spans, or a number (regression)."""
    confidence: float | None
    """The model's probability that the whole label is right. None for regression."""


class OnnxModel:
    """May be shared between threads."""

    def __init__(self, content: bytes, card: Card) -> None:
        options = onnxruntime.SessionOptions()
        # The model is small, and each session would otherwise keep a thread for every core.
        options.intra_op_num_threads = 1
        self.content, self.card = content, card
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def outputs(self, vectors: ArrayLike) -> NDArray[np.float32]:
        """(rows, classes) probabilities, or (rows, 1) values. Raises `ValueError` for unfit vectors."""
        rows = self._checked(vectors)
        blocks = np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE)
        return np.concatenate([self._session.run(None, {INPUT: block})[0] for block in blocks])

    def predict(self, vectors: ArrayLike) -> list[Prediction]:
        outputs, classes = self.outputs(vectors), self.card.classes
        if self.card.task == "regression":
            return [Prediction(value, None) for value in outputs[:, 0].tolist()]
        if len(set(classes)) < len(classes):
            outputs, classes = self._merged(outputs)
        labels: list[Any]
        if self.card.task == "multilabel":
            labels = [[classes[index] for index in np.flatnonzero(row > 0.5)] for row in outputs]
            confidences = np.maximum(outputs, 1 - outputs).prod(1)
        else:
            labels, confidences = [classes[index] for index in outputs.argmax(1)], outputs.max(1)
        return list(map(Prediction, labels, confidences.clip(0, 1).tolist()))

    def _merged(self, outputs: NDArray[np.float32]) -> tuple[NDArray[np.float32], list[str]]:
        """Classes that were merged since the training have a column each, and one name."""
        names, either = np.array(self.card.classes), np.max if self.card.task == "multilabel" else np.sum
        classes = list(dict.fromkeys(self.card.classes))
        return np.stack([either(outputs[:, names == name], axis=1) for name in classes], 1), classes

    def _checked(self, vectors: ArrayLike) -> NDArray[np.float32]:
        wanted = f"The model takes vectors of {self.card.dimension:,} numbers, one for each item"
        try:
            with np.errstate(over="ignore"):
                rows = np.asarray(vectors, np.float32)
        except (TypeError, ValueError):
            raise ValueError(f"{wanted}.") from None
        if rows.shape == (0,):
            return rows.reshape(0, self.card.dimension)
        if rows.ndim != 2 or rows.shape[1] != self.card.dimension:
            raise ValueError(f"{wanted}, not an array of shape {rows.shape}.")
        if len(bad := np.flatnonzero(~np.isfinite(rows).all(1))):
            raise ValueError(f"The vector at position {bad[0]} has a value that is not a finite number.")
        return rows
