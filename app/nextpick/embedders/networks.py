"""Loads an embedder, and runs it on a device that may run out of memory."""

import logging
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

import torch
from torch import Tensor

from nextpick_engine.errors import SelectionError
from nextpick_engine.numerics.storage import drop_resident
from nextpick_worker.models.devices import is_out_of_memory
from nextpick_worker.models.embedders.files import ModelFiles
from nextpick_worker.models.embedders.image_network import ImageNetwork
from nextpick_worker.models.embedders.text_networks import PooledTransformer, SentenceNetwork

log = logging.getLogger(__name__)

Network = SentenceNetwork | PooledTransformer | ImageNetwork
TURN = threading.Lock()
"""A job and a prediction may share a network, whose tokenizer and device serve one thread at a time."""


@lru_cache(maxsize=2)
def load(files: ModelFiles, remote_code: bool) -> Network:
    """On the CPU, so that whatever goes wrong here is the model's fault and not a GPU's."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    kind = ImageNetwork if files.field == "image" else PooledTransformer if files.legacy else SentenceNetwork
    try:
        return kind(files, remote_code)
    # A model of another kind, or a damaged one, can fail anywhere inside transformers.
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        if "trust_remote_code" in str(error):
            cause = "it brings code of its own, which runs only with NEXTPICK_EMBEDDER_CODE=true."
        raise SelectionError(f"The model {files.name!r} cannot embed {files.field}s: {cause}") from None


class Placeable(Protocol):
    model: Any
    batch_size: int
    dimension: int

    def __call__(self, inputs: Sequence[Any], /) -> Tensor: ...


class Placement:
    """Short of memory on the device, it halves its batches, and in the end goes on with the CPU."""

    def __init__(self, network: Placeable, device: str) -> None:
        self._network, self.device, self._most = network, device, network.batch_size

    def __call__(self, inputs: Sequence[Any]) -> Tensor:
        parts, done = [torch.empty(0, self._network.dimension)], 0
        while some := inputs[done : done + self._most]:
            try:
                with TURN:
                    self._network.model.to(self.device)
                    parts.append(self._network(some).cpu())
                done += len(some)
            except RuntimeError as error:
                if self.device == "cpu" or not is_out_of_memory(error):
                    raise
                self._make_room(len(some))
        return torch.cat(parts)

    def _make_room(self, failed: int) -> None:
        drop_resident()
        self._most = failed // 2
        if not self._most:
            log.warning("The CPU embeds, since %s has too little free memory.", self.device)
            self.device, self._most = "cpu", self._network.batch_size
