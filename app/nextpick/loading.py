"""Predicts with an exported model, in the caller's own process."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nextpick.formats.encoding import Encoding
from nextpick.inference import CARD_FILE, CARD_FORMAT, MODEL_FILE, Card, Embedder, OnnxModel, Prediction


def load(folder: str | PathLike[str], *, device: str = "cpu") -> "ExportedModel":
    """Open what `nextpick model export` wrote. `device` is where texts and images are embedded."""
    path = Path(folder)
    for name in (CARD_FILE, MODEL_FILE):
        if not (path / name).is_file():
            raise FileNotFoundError(f"{path} has no {name}. `nextpick model export` writes such a folder.")
    card = Card.model_validate_json((path / CARD_FILE).read_bytes())
    if card.format > CARD_FORMAT:
        raise ValueError(f"The model in {path} was exported by a newer release of nextpick.")
    return ExportedModel(OnnxModel((path / MODEL_FILE).read_bytes(), card), device)


class ExportedModel:
    """Inputs are a list, array or data frame of what the pool had: texts, images, rows or vectors.

    An image is a path, a `data:` URI, the bytes of a file or a PIL image. Vectors are accepted too, but
    for a table, a value for each of its columns is a row.
    """

    def __init__(self, model: OnnxModel, device: str = "cpu") -> None:
        self.card = model.card
        self.classes = model.card.classes
        self._model = model
        self._device = device

    def predict(self, inputs: Any, *, min_confidence: float = 0) -> list[Any]:
        """A label for each input, or None where the model's confidence is under `min_confidence`."""
        if not 0 <= min_confidence <= 1:
            raise ValueError(f"min_confidence must be from 0 to 1, not {min_confidence}.")
        if min_confidence and self.card.task == "regression":
            raise ValueError("A regression model has no confidence, so it cannot abstain.")
        if self.card.task == "tokens":
            found = _spans(self._model, _listed(inputs), self._device)
        else:
            found = self._model.predict(self.vectors(inputs))
        return [
            label if confidence is None or confidence >= min_confidence else None
            for label, confidence in found
        ]

    def predict_proba(self, inputs: Any) -> NDArray[np.float32]:
        """A row for each input, and a column for each of `classes`."""
        if self.card.task == "regression":
            raise ValueError("A regression model gives values, not probabilities. Use predict.")
        if self.card.task == "tokens":
            raise ValueError("A model for spans has no probabilities for a whole text. Use predict.")
        return self._model.outputs(self.vectors(inputs))

    def vectors(self, inputs: Any) -> ArrayLike:
        """The inputs as the model reads them."""
        table = None if self.card.table is None else Encoding.from_json(self.card.table)
        if table is None and isinstance(inputs, np.ndarray) and inputs.dtype.kind in "biuf":
            return inputs
        items = _listed(inputs)
        if table is not None and are_rows(items, len(table.names)):
            items = [dict(zip(table.names, np.array(row, object).tolist(), strict=True)) for row in items]
        if not items or isinstance(items[0], list | tuple | np.ndarray):
            return items
        if self.card.embedder is not None:
            return _embedded(items, self.card.embedder, self._device)
        if table is not None:
            if not all(isinstance(item, Mapping) for item in items):
                raise ValueError(f"The model takes a table's rows, with the columns {table.names[:20]}.")
            return table.encode(items)
        if hasattr(inputs, "columns"):
            return np.asarray(inputs)
        raise ValueError(
            f"The pool's vectors were uploaded, not made by nextpick, so the model takes only vectors "
            f"of {self.card.dimension:,} numbers, made in the same way."
        )


def are_rows(items: Iterable[Any], width: int) -> bool:
    return all(isinstance(item, list | tuple | np.ndarray) and len(item) == width for item in items)


def _listed(inputs: Any) -> list[Any]:
    if isinstance(inputs, str | bytes | PathLike | Mapping) or not hasattr(inputs, "__iter__"):
        raise TypeError("The model takes a list of inputs. For one input, pass [input].")
    return list(inputs.to_dict("records") if hasattr(inputs, "columns") else inputs)


def _spans(model: OnnxModel, items: Sequence[Any], device: str) -> list[Prediction]:
    from nextpick_worker.models.heads.loading import exported_word_encoder
    from nextpick_worker.models.heads.spans import predict

    texts: list[Any] = [item.get("text") if isinstance(item, Mapping) else item for item in items]
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"The input at position {position} is no text.")
    return predict(model, exported_word_encoder(model.card), texts, device)


def _embedded(items: Sequence[Any], embedder: Embedder, device: str) -> NDArray[np.float32]:
    # Here, because only texts and images need torch.
    from nextpick_worker.models.embedders.local import embed_items

    field: str = embedder.field
    values = (item.get(field) if isinstance(item, Mapping) else item for item in items)
    data = [{field: _image_reference(value) if field == "image" else value} for value in values]
    embedded = embed_items(
        data, embedder.model, device, revision=embedder.revision, legacy=embedder.method is None
    )
    for position, cause in sorted(embedded.skipped.items()):
        raise ValueError(f"The input at position {position} is no usable {field}. {cause}")
    return embedded.vectors


def _image_reference(image: Any) -> Any:
    if hasattr(image, "getbands"):
        file = io.BytesIO()
        image.save(file, "TIFF" if image.mode in ("CMYK", "F") else "PNG", exif=image.getexif())
        image = file.getvalue()
    if isinstance(image, bytes):
        return f"data:image/*;base64,{base64.b64encode(image).decode()}"
    return str(image) if isinstance(image, PathLike) else image
