"""Runs a Hugging Face model on images."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from nextpick.embedders.files import ModelFiles
from nextpick.embedders.weights import load_whole
from nextpick.standalone.images import image_pixels, limit_aspect

if TYPE_CHECKING:
    from PIL.Image import Image


class ImageNetwork:
    """Takes the model's pooled output, or its class token where the checkpoint has no pooler's weights."""

    batch_size = 64

    def __init__(self, files: ModelFiles, remote_code: bool) -> None:
        import transformers

        whole, self._has_pooler = load_whole(
            transformers.AutoModel, files.folder, trust_remote_code=remote_code
        )
        self.model = getattr(whole, "vision_model", whole).float()
        # DINOv3's own processor needs torchvision. It resizes and normalises, as ViT's does.
        as_vit = whole.config.model_type.startswith("dinov3")
        self.processor = (
            transformers.ViTImageProcessorPil.from_pretrained(files.folder)
            if as_vit
            else load_processor(files, remote_code)
        )
        self._settings = _exact_settings(self.processor)
        self.probes = [self.prepare(probe_image((400, 300)))]
        self.dimension: int = self(self.probes).shape[1]

    def prepare(self, image: "Image") -> Tensor:
        if self._settings is not None:
            return torch.from_numpy(image_pixels(image, self._settings))
        pixels: Tensor = self.processor(images=limit_aspect(image), return_tensors="pt")["pixel_values"][0]
        return pixels

    def vectors(self, pixels: Tensor) -> Tensor:
        output = self.model(pixel_values=pixels)
        pooled = output.get("pooler_output") if self._has_pooler else None
        vectors: Tensor = output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)
        return vectors

    @torch.inference_mode()
    def __call__(self, prepared: Sequence[Tensor]) -> Tensor:
        weights = next(self.model.parameters())
        return self.vectors(torch.stack(list(prepared)).to(weights.device, weights.dtype))


def load_processor(files: ModelFiles, remote_code: bool) -> Any:
    """Where torchvision is installed, transformers would use it, and give other pixels than an export's."""
    from transformers import AutoImageProcessor

    return AutoImageProcessor.from_pretrained(files.folder, backend="pil", trust_remote_code=remote_code)


def _exact_settings(processor: Any) -> dict[str, Any] | None:
    """With these, `image_pixels` gives what the processor does, and spares its copies of the whole image."""
    try:
        settings = image_settings(processor)
    except (AttributeError, KeyError, TypeError):
        return None
    for image in map(probe_image, [(401, 299), (37, 90)]):
        ours, theirs = (
            image_pixels(image, settings),
            processor(images=image, return_tensors="pt")["pixel_values"],
        )
        if ours.shape != theirs.shape[1:] or not np.allclose(ours, theirs[0].numpy(), atol=1e-5):
            return None
    return settings


def image_settings(processor: Any) -> dict[str, Any]:
    size, crop = processor.size, None
    resize = size.get("shortest_edge") or [size["width"], size["height"]]
    if getattr(processor, "do_center_crop", None):
        crop = [processor.crop_size["width"], processor.crop_size["height"]]
    if (share := getattr(processor, "crop_pct", None)) and isinstance(resize, int):
        # ConvNeXt's and ResNet's processor crops a small size, and squeezes to a large one.
        crop = [resize, resize]
        resize = int(resize / share) if resize < 384 else crop
    return {
        "resize": resize,
        "resample": int(processor.resample),
        "crop": crop,
        "rescale": processor.rescale_factor if processor.do_rescale else 1,
        "mean": np.asarray(processor.image_mean if processor.do_normalize else 0).tolist(),
        "deviation": np.asarray(processor.image_std if processor.do_normalize else 1).tolist(),
    }


def probe_image(size: tuple[int, int]) -> "Image":
    """It has edges and smooth colours, as a photograph does."""
    from PIL import Image

    shape = Image.effect_mandelbrot(size, (-2, -1.2, 1, 1), 30)
    shades = (gradient("L").resize(size) for gradient in (Image.linear_gradient, Image.radial_gradient))
    return Image.merge("RGB", [shape, *shades])
