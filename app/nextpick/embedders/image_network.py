"""Runs a Hugging Face model on images."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from nextpick_worker.models.embedders.files import ModelFiles
from nextpick_worker.models.embedders.weights import load_whole

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_ASPECT = 8


class ImageNetwork:
    """Takes the model's pooled output, or its class token where the checkpoint has no pooler's weights."""

    batch_size = 16

    def __init__(self, files: ModelFiles, remote_code: bool) -> None:
        import transformers
        from PIL import Image

        whole, self._has_pooler = load_whole(
            transformers.AutoModel, files.folder, trust_remote_code=remote_code
        )
        self.model = getattr(whole, "vision_model", whole).float()
        # DINOv3's own processor needs torchvision. It resizes and normalises, as ViT's does.
        as_vit = whole.config.model_type.startswith("dinov3") and not files.legacy
        processor = transformers.ViTImageProcessorPil if as_vit else transformers.AutoImageProcessor
        self.processor = processor.from_pretrained(files.folder, trust_remote_code=remote_code)
        self.dimension: int = self([self.prepare(Image.new("RGB", (32, 32)))]).shape[1]

    def prepare(self, image: "Image") -> Tensor:
        # Processors scale the short side up, which would turn a strip one pixel high into gigabytes.
        width, height = (min(side, _LONGEST_ASPECT * min(image.size)) for side in image.size)
        left, top = (image.width - width) // 2, (image.height - height) // 2
        middle = image.crop((left, top, left + width, top + height))
        pixels: Tensor = self.processor(images=middle, return_tensors="pt")["pixel_values"][0]
        return pixels

    @torch.inference_mode()
    def __call__(self, prepared: Sequence[Tensor]) -> Tensor:
        device = next(self.model.parameters()).device
        output = self.model(pixel_values=torch.stack(list(prepared)).to(device))
        pooled = output.get("pooler_output") if self._has_pooler else None
        vectors: Tensor = output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)
        return vectors
