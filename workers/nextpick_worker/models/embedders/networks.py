"""Runs a Hugging Face model on texts or images."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from nextpick_engine.errors import SelectionError
from nextpick_worker.models.embedders.files import ModelFiles

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_TOKENS = 512
_CHARACTERS_PER_TOKEN = 32
_LONGEST_ASPECT = 8


class TextNetwork:
    """Pools the tokens as the model's sentence-transformers files say, and by their mean without those."""

    batch_size = 32

    def __init__(self, folder: Path, model: Any, options: dict[str, Any]) -> None:
        from transformers import AutoTokenizer

        self._model = model.get_encoder() if model.config.is_encoder_decoder else model
        self._tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="right", **options)
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._length = _config(folder / "sentence_bert_config.json").get("max_seq_length") or min(
            self._tokenizer.model_max_length, _MOST_TOKENS
        )
        pooling = _config(folder / "1_Pooling/config.json")
        self._first = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
        self._last = pooling.get("pooling_mode_lasttoken") or pooling.get("pooling_mode") == "lasttoken"
        self.dimension: int = self(["probe"]).shape[1]

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        cut = [text[: self._length * _CHARACTERS_PER_TOKEN] for text in texts]
        batch = self._tokenizer(
            cut, padding=True, truncation=True, max_length=self._length, return_tensors="pt"
        ).to(self._model.device)
        states: Tensor = self._model(**batch).last_hidden_state
        mask: Tensor = batch["attention_mask"]
        if self._first:
            return states[:, 0]
        if self._last:
            return states[torch.arange(len(states)), mask.sum(1) - 1]
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


class ImageNetwork:
    """Takes the model's pooled output, or its class token where the checkpoint has no pooler's weights."""

    batch_size = 16

    def __init__(self, folder: Path, model: Any, options: dict[str, Any], has_pooler: bool) -> None:
        from PIL import Image
        from transformers import AutoImageProcessor

        self._model, self._has_pooler = getattr(model, "vision_model", model), has_pooler
        self._device = model.device
        self._processor = AutoImageProcessor.from_pretrained(folder, **options)
        self.dimension: int = self([self.prepare(Image.new("RGB", (32, 32)))]).shape[1]

    def prepare(self, image: "Image") -> Tensor:
        # Processors scale the short side up, which would turn a strip one pixel high into gigabytes.
        width, height = (min(side, _LONGEST_ASPECT * min(image.size)) for side in image.size)
        left, top = (image.width - width) // 2, (image.height - height) // 2
        middle = image.crop((left, top, left + width, top + height))
        pixels: Tensor = self._processor(images=middle, return_tensors="pt")["pixel_values"][0]
        return pixels

    @torch.inference_mode()
    def __call__(self, prepared: Sequence[Tensor]) -> Tensor:
        output = self._model(pixel_values=torch.stack(list(prepared)).to(self._device))
        pooled = output.get("pooler_output") if self._has_pooler else None
        vectors: Tensor = output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)
        return vectors


Network = TextNetwork | ImageNetwork


@lru_cache(maxsize=2)
def load(files: ModelFiles, device: str, remote_code: bool) -> Network:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options = {"trust_remote_code": remote_code}
    try:
        model, report = transformers.AutoModel.from_pretrained(
            files.folder, use_safetensors=True, output_loading_info=True, **options
        )
        # Missing weights are drawn at random, and differently in each worker.
        missing = set(report["missing_keys"])
        if needed := sorted(name for name in missing if "pooler" not in name and "mask_token" not in name):
            raise ValueError(f"its files lack weights, such as {needed[0]}")
        model = model.to(device, torch.float32).eval()
        if files.field == "text":
            return TextNetwork(files.folder, model, options)
        return ImageNetwork(files.folder, model, options, not any("pooler" in name for name in missing))
    # A model of another kind, or a damaged one, can fail anywhere inside transformers.
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        if "trust_remote_code" in str(error):
            cause = "it brings code of its own, which runs only with NEXTPICK_EMBEDDER_CODE=true."
        raise SelectionError(f"The model {files.name!r} cannot embed {files.field}s: {cause}") from None


def _config(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}
