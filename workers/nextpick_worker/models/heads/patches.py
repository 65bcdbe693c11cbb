"""A vector for each patch of an image, and the boxes that a pretrained detector finds in one."""

from collections.abc import Iterable, Iterator, Sequence
from inspect import signature
from itertools import islice
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from nextpick.embedders.image_network import probe_image
from nextpick.embedders.placement import Placement
from nextpick.embedders.vectors import placed
from nextpick.standalone.images import LONGEST_ASPECT
from nextpick_engine.pool import Floats
from nextpick_worker.models.heads.box_head import FAINTEST, MOST_BOXES, Grid

if TYPE_CHECKING:
    from PIL.Image import Image

SIDE = 21
"""In patches. The image is squeezed into a square, since the embedder's own crop would lose its edges."""
_CONVOLUTIONAL_STRIDE = 32


def _stride(config: Any) -> int:
    """In pixels, between the last layer's vectors. In ConvNeXt and Swin, each further stage doubles it."""
    patch, stages = getattr(config, "patch_size", None), len(getattr(config, "depths", [1]))
    return patch << (stages - 1) if isinstance(patch, int) else _CONVOLUTIONAL_STRIDE


class PatchEncoder:
    batch_size = 32

    def __init__(self, model: Any, processor: Any) -> None:
        self.model, self._processor = model, processor
        self._pixels = SIDE * _stride(model.config)
        stretches = "interpolate_pos_encoding" in signature(model.forward).parameters
        self._options = (
            {"interpolate_pos_encoding": True}
            if stretches or model.config.model_type.startswith("clip")
            else {}
        )
        self.probes = [self.prepare(probe_image((400, 300)))]
        self.dimension: int = self(self.probes).shape[1]

    def prepare(self, image: "Image") -> Tensor:
        square = image.resize((self._pixels, self._pixels), reducing_gap=3)
        prepared = self._processor(images=square, do_resize=False, do_center_crop=False, return_tensors="pt")
        pixels: Tensor = prepared["pixel_values"][0]
        return pixels

    @torch.inference_mode()
    def __call__(self, prepared: Sequence[Tensor]) -> Tensor:
        """A row for each patch of each image."""
        pixels = torch.stack(list(prepared)).to(next(self.model.parameters()))
        states: Tensor = self.model(pixel_values=pixels, **self._options).last_hidden_state
        # A transformer's class and register tokens come before its patches.
        patches = states.flatten(2).transpose(1, 2) if states.ndim == 4 else states[:, -(SIDE**2) :]
        if patches.shape[1] != SIDE**2:
            raise ValueError("its last layer has no vector for each patch")
        return patches.flatten(0, 1).nan_to_num(0, 0, 0).clamp(-6e4, 6e4)

    def read(self, images: Iterable["Image"], device: str) -> Iterator[Grid]:
        """A CPU gains nothing from batches."""
        placement, prepared = placed(self, device, fast=device != "cpu"), map(self.prepare, images)
        while batch := list(islice(prepared, 1 if placement.device == "cpu" else self.batch_size)):
            # Copies, so that a grid which is kept does not hold on to its whole batch.
            for grid in placement(batch).view(len(batch), SIDE, SIDE, -1):
                yield grid.half().numpy()


class Detector:
    batch_size, dimension = 1, 6

    def __init__(self, model: Any, processor: Any) -> None:
        self.model, self._processor = model, processor
        self.names: dict[int, str] = model.config.id2label
        self([probe_image((64, 64))])

    @torch.inference_mode()
    def __call__(self, images: Sequence["Image"]) -> Tensor:
        """A row for each box: its corners in fractions of the image, its score and its index in `names`."""
        (image,) = images
        # Processors scale the short side up, which would turn a strip one pixel high into gigabytes.
        image = image.resize([min(side, LONGEST_ASPECT * min(image.size)) for side in image.size])
        outputs = self.model(**self._processor(images=image, return_tensors="pt").to(self.model.device))
        (found,) = self._processor.post_process_object_detection(outputs, FAINTEST, [(1, 1)])
        rows = torch.column_stack([found["boxes"].clamp(0, 1), found["scores"], found["labels"]])
        return rows[rows[:, 4].argsort(descending=True)[:MOST_BOXES]]

    def read(self, images: Iterable["Image"], device: str) -> Iterator[Floats]:
        """One at a time, since padding to a common size would move the boxes."""
        placement = Placement(self, device)
        return (placement([image]).numpy() for image in images)
