"""Runs a network on a device that may run out of memory."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

log = logging.getLogger(__name__)

TURN = threading.Lock()
"""A job and a prediction may share a network, whose tokenizer and device serve one thread at a time."""
WHEN_OUT_OF_MEMORY: list[Callable[[], None]] = []
"""Each frees what something else in this process keeps on the device."""


class Placeable(Protocol):
    model: Any
    batch_size: int
    dimension: int

    def __call__(self, inputs: Sequence[Any], /) -> Tensor: ...


def moved(network: Any, device: str) -> Any:
    network.model.to(device)
    return network


class Placement:
    """Short of memory on the device, it halves its batches, and in the end goes on with the CPU."""

    def __init__(self, network: Placeable, device: str, place: Callable[[Any, str], Any] = moved) -> None:
        self._network, self.device, self._most, self._place = network, device, network.batch_size, place

    def __call__(self, inputs: Sequence[Any], **options: Any) -> Tensor:
        parts, done = [torch.empty(0, self._network.dimension)], 0
        while some := inputs[done : done + self._most]:
            try:
                with TURN:
                    parts.append(self._place(self._network, self.device)(some, **options).cpu().float())
                done += len(some)
            except RuntimeError as error:
                if self.device == "cpu" or not is_out_of_memory(error):
                    raise
                self._make_room(len(some))
        return torch.cat(parts)

    def _make_room(self, failed: int) -> None:
        for free in WHEN_OUT_OF_MEMORY:
            free()
        self._most = failed // 2
        if not self._most:
            log.warning("The CPU embeds, since %s has too little free memory.", self.device)
            self.device, self._most = "cpu", self._network.batch_size


def is_out_of_memory(error: Exception) -> bool:
    """MPS has no exception of its own for it."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)
