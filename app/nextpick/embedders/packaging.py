"""Writes an embedder into a folder, as an exported model needs it."""

import json
import logging
import shutil
import warnings
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from nextpick.embedders.files import ModelFiles
from nextpick.embedders.image_network import ImageNetwork, image_settings, probe_image
from nextpick.embedders.networks import Network
from nextpick.embedders.placement import TURN
from nextpick.embedders.text_network import TextNetwork
from nextpick.embedders.vectors import placed, text_vectors
from nextpick.inference import WEIGHTS_FOLDER
from nextpick.standalone.images import image_encoder
from nextpick.standalone.runtime import ENCODER_FILE, PREPROCESSING_FILE, unit_rows
from nextpick.standalone.texts import TOKENIZER_FILE, text_encoder

log = logging.getLogger(__name__)

_LEAST_COSINE = 0.9999
_WEIGHT_BYTES = 2**31
"""What one ONNX file can hold."""


def write_weights(files: ModelFiles, folder: Path) -> None:
    """The model's own files, which torch runs."""
    for path in files.paths():
        target = folder / WEIGHTS_FOLDER / path.relative_to(files.folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)


def write_onnx(network: Network, folder: Path) -> bool:
    """False, with nothing written, unless the files that result give the network's own vectors."""
    try:
        if sum(weights.nbytes for weights in network.model.parameters()) >= _WEIGHT_BYTES:
            raise ValueError("it is too large for one file")
        cosine = (
            _write_text(network, folder)
            if isinstance(network, TextNetwork)
            else _write_image(network, folder)
        )
        if not cosine >= _LEAST_COSINE:
            raise ValueError(f"its vectors differ, at a cosine of {cosine:.4f}")
    # An unusual model can fail anywhere inside the exporter or onnxruntime.
    except Exception as error:
        log.warning("The embedder is exported for torch, since it has no ONNX form: %s", str(error)[:300])
        for path in folder.iterdir():
            path.unlink()
        return False
    return True


def _write_text(network: TextNetwork, folder: Path) -> float:
    with TURN:
        example = network.features(network.probes[:2], "document")

    def forward(ids: Tensor, mask: Tensor) -> Tensor:
        types = {"token_type_ids": torch.zeros_like(ids)} if "token_type_ids" in example else {}
        return network.vectors(example | types | {"input_ids": ids, "attention_mask": mask}, "document")

    inputs = {name: example[name] for name in ("input_ids", "attention_mask")}
    settings = {
        "prompt": network.prompt("document"),
        "length": network.length,
        "window": network.window("document"),
        "max_tokens": network.embedder.max_tokens,
        "closing_tokens": network.splitter.encode("a").special_tokens_mask[::-1].index(0),
        "padding": network.tokenizer.pad_token_id,
    }
    _write(network, forward, inputs, {0: "texts", 1: "tokens"}, settings, folder)
    network.splitter.save(str(folder / TOKENIZER_FILE), pretty=False)
    texts = [*network.probes, network.probes[-1] * 6]
    expected, _ = text_vectors(network, placed(network, "cpu", fast=False), texts)
    return float((text_encoder(folder)(texts) * expected).sum(1).min())


def _write_image(network: ImageNetwork, folder: Path) -> float:
    inputs = {"pixel_values": torch.stack(2 * network.probes)}
    _write(network, network.vectors, inputs, {0: "images"}, image_settings(network.processor), folder)
    images, files = [probe_image(size) for size in ((401, 299), (150, 333), (40, 40))], []
    for image in images:
        image.save(content := BytesIO(), "PNG")
        files.append(content.getvalue())
    expected = placed(network, "cpu", fast=False)([network.prepare(image) for image in images]).numpy()
    return float((image_encoder(folder)(files) * unit_rows(expected)).sum(1).min())


class _Traced(torch.nn.Module):
    def __init__(self, model: Any, forward: Callable[..., Tensor]) -> None:
        super().__init__()
        self.model, self._forward = model, forward

    def forward(self, *inputs: Tensor) -> Tensor:
        return self._forward(*inputs)


def _write(
    network: Network,
    forward: Callable[..., Tensor],
    inputs: dict[str, Tensor],
    axes: dict[int, str],
    settings: dict[str, Any],
    folder: Path,
) -> None:
    # The tracer warns of every branch. The comparison afterwards shows whether one mattered.
    with TURN, warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _Traced(network.model.to("cpu"), forward).eval(),
            tuple(inputs.values()),
            folder / ENCODER_FILE,
            input_names=list(inputs),
            output_names=["vectors"],
            dynamic_axes=dict.fromkeys(inputs, axes) | {"vectors": {0: axes[0]}},
            opset_version=17,
            dynamo=False,
        )
    (folder / PREPROCESSING_FILE).write_text(json.dumps(settings, indent=2) + "\n")
