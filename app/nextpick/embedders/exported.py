"""Runs an exported model's embedder with torch, where the folder has it in no ONNX file."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from nextpick.embedders import networks, spans
from nextpick.embedders.files import EmbedderError, ModelFiles, locate_again, require_extra
from nextpick.embedders.text_network import TextNetwork
from nextpick.embedders.vectors import images_at_once, placed, text_vectors
from nextpick.embedders.word_models import word_encoder
from nextpick.inference import WEIGHTS_FOLDER, Card, OnnxModel, Prediction
from nextpick.standalone.images import decoded_images
from nextpick.standalone.runtime import Encoder, unit_rows
from nextpick.standalone.texts import checked_texts


def torch_encoder(card: Card, folder: Path, device: str) -> Encoder:
    network = networks.load(_files(card, folder), _runs_code())
    placement = placed(network, device, fast=False)

    def encode(inputs: Sequence[Any]) -> NDArray[np.float32]:
        if isinstance(network, TextNetwork):
            return text_vectors(network, placement, checked_texts(inputs))[0]
        prepared, parts = map(network.prepare, decoded_images(inputs)), []
        while batch := list(islice(prepared, images_at_once(placement))):
            parts.append(placement(batch).numpy())
        return unit_rows(np.concatenate(parts))

    return encode


def predict_spans(model: OnnxModel, folder: Path, texts: Sequence[str], device: str) -> list[Prediction]:
    encoder = word_encoder(_files(model.card, folder), _runs_code(), model.card.embedder_is_tagger)
    return spans.predict(model, encoder, texts, device)


def _files(card: Card, folder: Path) -> ModelFiles:
    """The user is the operator here, so any model is allowed."""
    assert card.embedder is not None
    require_extra()
    if card.encoder == "torch":
        return ModelFiles(card.embedder, folder / WEIGHTS_FOLDER)
    if (found := locate_again(card.embedder, _runs_code())) is None:
        raise EmbedderError(f"The files in {card.embedder.model} are not those that made the pool's vectors.")
    return found


def _runs_code() -> bool:
    return TypeAdapter(bool).validate_python(os.environ.get("NEXTPICK_EMBEDDER_CODE") or False)
