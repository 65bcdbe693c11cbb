"""From texts and images to unit vectors, in batches that suit the device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from nextpick.embedders.placement import Placeable, Placement, moved
from nextpick.embedders.speed import place_fast
from nextpick.embedders.text_network import TextNetwork
from nextpick.standalone.texts import join_windows

# A CPU is fastest while a batch fits in its cache, and a GPU when the batch fills it.
_TOKENS_PER_THREAD, _GPU_TOKENS = 768, 65_536
_IMAGES_PER_THREAD = 4


def placed(network: Placeable, device: str, *, fast: bool) -> Placement:
    """Unless it is `fast`, it computes in float32, as an exported model does."""
    return Placement(network, device, place_fast if fast else moved)


def images_at_once(placement: Placement) -> int:
    return _IMAGES_PER_THREAD * torch.get_num_threads() if placement.device == "cpu" else 64


def text_vectors(
    network: TextNetwork,
    placement: Placement,
    texts: Sequence[str],
    task: str = "document",
    on_progress: Callable[[float], None] = lambda share: None,
) -> tuple[NDArray[np.float32], int]:
    """A vector for each text, and how many of them were cut. `task` may be `query`."""
    split = [network.split(text, task) for text in texts]
    total, done = len({window for own in split for window in own.texts}), 0

    def run(windows: Sequence[Any]) -> NDArray[np.float32]:
        nonlocal done
        vectors = placement(windows, task=task).numpy()
        done += len(windows)
        on_progress(done / total)
        return vectors

    tokens = _TOKENS_PER_THREAD * torch.get_num_threads() if placement.device == "cpu" else _GPU_TOKENS
    return join_windows(split, run, tokens), sum(own.is_cut for own in split)
