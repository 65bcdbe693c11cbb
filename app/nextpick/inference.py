"""A stored or exported model: its card, and its predictions from vectors. Needs no torch."""

from itertools import starmap
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from nextpick.standalone.runtime import INPUT as INPUT
from nextpick.standalone.runtime import checked_vectors, open_session, read_outputs
from nextpick.tasks import TASK_SPECS

CARD_FORMAT = 2
WEIGHTS_FOLDER = "encoder"
"""Holds the embedder's files, in an export that needs torch to run them."""
_ROWS_AT_ONCE = 4096


def output_name(task: str) -> str:
    return "values" if TASK_SPECS[task].label == "number" else "probabilities"


class Embedder(BaseModel):
    """Everything that decides an item's vector. A space keeps the description that it began with."""

    model_config = ConfigDict(frozen=True)

    model: str
    revision: str | None = None
    field: Literal["text", "image"]
    pooling: Literal["modules", "plain"] = "modules"
    """All of the model's sentence-transformers modules, or only its transformer and one pooled state."""
    max_tokens: int | None = None
    """How much of a text is read, in windows. With None it is cut to the model's length."""
    prompts: bool = False
    """Whether items get the model's prompt for documents, and searches that for queries."""


class Card(BaseModel):
    """What `card.json` says. Further fields, such as where the model came from, are kept as they are."""

    model_config = ConfigDict(extra="allow")

    format: int = CARD_FORMAT
    task: str
    classes: list[str] = Field(description="The columns of `probabilities`. Empty for regression.")
    dimension: int
    embedder: Embedder | None = None
    embedder_is_tagger: bool = Field(False, description="For spans: `embedder` is a named-entity model.")
    encoder: Literal["onnx", "torch"] | None = Field(
        None, description="In an export: what runs the embedder's files. Without them, it is fetched by name."
    )
    table: dict[str, Any] | None = Field(None, description="How a table's row becomes a vector.")
    beside: dict[str, Any] | None = Field(None, description="How further columns join the embedding.")
    input_columns: list[str] = Field(default_factory=list, description="Those that hold the text or image.")

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, card: Any) -> Any:
        """Its embedder has a `method` unless the pooling is plain."""
        if isinstance(card, dict) and card.get("format") == 1 and (embedder := card.get("embedder")):
            return card | {
                "embedder": embedder | {"pooling": "modules" if embedder.get("method") else "plain"}
            }
        return card


class Prediction(NamedTuple):
    label: Any
    """A class, a list of classes (multi-label) or of spans, or a number (regression)."""
    confidence: float | None
    """The model's probability that the whole label is right. None for regression."""


class OnnxModel:
    """May be shared between threads."""

    def __init__(self, content: bytes, card: Card) -> None:
        self.content, self.card = content, card
        # The model is small, and each session would otherwise keep a thread for every core.
        self._session = open_session(content, threads=1)

    def outputs(self, vectors: ArrayLike) -> NDArray[np.float32]:
        """(rows, classes) probabilities, or (rows, 1) values. Raises `ValueError` for unfit vectors."""
        rows = checked_vectors(vectors, self.card.dimension)
        blocks = np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE)
        return np.concatenate([self._session.run(None, {INPUT: block})[0] for block in blocks])

    def predict(self, vectors: ArrayLike) -> list[Prediction]:
        found = read_outputs(self.outputs(vectors), TASK_SPECS[self.card.task].label, self.card.classes)
        return list(starmap(Prediction, found))
