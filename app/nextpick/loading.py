"""Predicts with an exported model, in the caller's own process."""

import io
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nextpick.images import unpack_data_uri
from nextpick.inference import CARD_FORMAT, Card, OnnxModel, Prediction
from nextpick.standalone.columns import input_of, joined_vectors
from nextpick.standalone.images import image_encoder
from nextpick.standalone.runtime import CARD_FILE, MODEL_FILE, Encoder
from nextpick.standalone.texts import text_encoder
from nextpick.tasks import TASK_SPECS


def load(folder: str | PathLike[str], *, device: str = "cpu") -> "ExportedModel":
    """Open what `nextpick model export` wrote. `device` is for an embedder that torch runs."""
    path = Path(folder)
    for name in (CARD_FILE, MODEL_FILE):
        if not (path / name).is_file():
            raise FileNotFoundError(f"{path} has no {name}. `nextpick model export` writes such a folder.")
    card = Card.model_validate_json((path / CARD_FILE).read_bytes())
    if card.format > CARD_FORMAT:
        raise ValueError(f"The model in {path} was exported by a newer release of nextpick.")
    return ExportedModel(OnnxModel((path / MODEL_FILE).read_bytes(), card), path, device)


class ExportedModel:
    """Inputs are a list, array or data frame of what the pool had: texts, images, rows or vectors.

    An image is a path, a `data:` URI, the bytes of a file or a PIL image. Vectors are accepted too, but
    for a table, a value for each of its columns is a row.
    """

    def __init__(self, model: OnnxModel, folder: Path, device: str = "cpu") -> None:
        self.card = model.card
        self.classes = model.card.classes
        self._model = model
        self._label_kind = TASK_SPECS[model.card.task].label
        self._folder = folder.resolve()
        self._device = device
        # The folder may be replaced or deleted once it is loaded. Only torch is slow enough to put off.
        is_quick = self.card.table is not None or self.card.encoder == "onnx"
        self._encoder = self._open_encoder() if is_quick else None

    def predict(self, inputs: Any, *, min_confidence: float = 0) -> list[Any]:
        """A label for each input, or None where the model's confidence is under `min_confidence`."""
        if not 0 <= min_confidence <= 1:
            raise ValueError(f"min_confidence must be from 0 to 1, not {min_confidence}.")
        if min_confidence and self._label_kind == "number":
            raise ValueError("A regression model has no confidence, so it cannot abstain.")
        if self._label_kind == "spans":
            found = self._spans(_listed(inputs))
        else:
            found = self._model.predict(self.vectors(inputs))
        return [
            label if confidence is None or confidence >= min_confidence else None
            for label, confidence in found
        ]

    def predict_proba(self, inputs: Any) -> NDArray[np.float32]:
        """A row for each input, and a column for each of `classes`."""
        if self._label_kind == "number":
            raise ValueError("A regression model gives values, not probabilities. Use predict.")
        if self._label_kind == "spans":
            raise ValueError("A model for spans has no probabilities for a whole text. Use predict.")
        return self._model.outputs(self.vectors(inputs))

    def vectors(self, inputs: Any) -> ArrayLike:
        """The inputs as the model reads them."""
        table, embedder = self.card.table, self.card.embedder
        if table is None and isinstance(inputs, np.ndarray) and inputs.dtype.kind in "biuf":
            return inputs
        items = _listed(inputs)
        if not items:
            return items
        are_vectors = isinstance(items[0], list | tuple | np.ndarray)
        if table is not None and (not are_vectors or are_rows(items, len(table["features"]))):
            return self._encode(items)
        if are_vectors:
            return items
        if embedder is not None:
            values = self._inputs(items, embedder.field)
            vectors = self._encode(values if embedder.field == "text" else list(map(_file_of, values)))
            return joined_vectors(vectors, self.card.beside, items)
        if hasattr(inputs, "columns"):
            return np.asarray(inputs)
        raise ValueError(
            f"The pool's vectors were uploaded, not made by nextpick, so the model takes only vectors "
            f"of {self.card.dimension:,} numbers, made in the same way."
        )

    def _inputs(self, items: Sequence[Any], field: str) -> list[Any]:
        return [input_of(item, field, self.card.input_columns) for item in items]

    def _encode(self, inputs: Sequence[Any]) -> NDArray[np.float32]:
        self._encoder = self._encoder or self._open_encoder()
        return self._encoder(inputs)

    def _open_encoder(self) -> Encoder:
        # Each is imported only for the model that needs it. torch alone takes seconds.
        if self.card.embedder is None:
            from nextpick.standalone.tables import row_encoder

            return row_encoder(self._folder)
        if self.card.encoder == "onnx":
            return (text_encoder if self.card.embedder.field == "text" else image_encoder)(self._folder)
        from nextpick.embedders.exported import torch_encoder

        return torch_encoder(self.card, self._folder, self._device)

    def _spans(self, items: Sequence[Any]) -> list[Prediction]:
        from nextpick.embedders.exported import predict_spans

        texts = self._inputs(items, "text")
        for position, text in enumerate(texts):
            if not isinstance(text, str):
                raise ValueError(f"The input at position {position} is no text.")
        return predict_spans(self._model, self._folder, texts, self._device)


def are_rows(items: Iterable[Any], width: int) -> bool:
    return all(isinstance(item, list | tuple | np.ndarray) and len(item) == width for item in items)


def _listed(inputs: Any) -> list[Any]:
    if isinstance(inputs, str | bytes | PathLike | Mapping) or not hasattr(inputs, "__iter__"):
        raise TypeError("The model takes a list of inputs. For one input, pass [input].")
    return list(inputs.to_dict("records") if hasattr(inputs, "columns") else inputs)


def _file_of(image: Any) -> Any:
    """A path, or the bytes of a file."""
    if hasattr(image, "getbands"):
        file = io.BytesIO()
        image.save(file, "TIFF" if image.mode in ("CMYK", "F") else "PNG", exif=image.getexif())
        return file.getvalue()
    return unpack_data_uri(image) if isinstance(image, str) and image[:5].lower() == "data:" else image
