"""From items' data to unit vectors, and the cause for each item that gets none."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from nextpick.images import UnusableImage, decode_image
from nextpick_server.core.settings import DEFAULT_EMBEDDERS, Settings
from nextpick_server.core.sql import slices
from nextpick_worker.models.embedders.image_network import ImageNetwork
from nextpick_worker.models.embedders.networks import Network, Placement
from nextpick_worker.models.embedders.sources import image_bytes

Data = Mapping[str, Any] | None

# Each may hold a whole decoded photograph.
_READERS = 4


@dataclass(frozen=True)
class Embedded:
    at: NDArray[np.int64]
    """The positions that got a vector, ascending."""
    vectors: NDArray[np.float32]
    skipped: dict[int, str]
    """The cause for each other position."""
    model: str
    device: str
    warnings: tuple[str, ...] = ()


def value_of(data: Data, field: str) -> str | None:
    value = (data or {}).get(field)
    return value if isinstance(value, str) and value.strip() else None


def default_model(data: Iterable[Data]) -> str | None:
    """For the field that more items have. Where they have both, the text is taken for a caption."""
    counts = {"image": 0, "text": 0}
    for entry in data:
        for field in counts:
            counts[field] += value_of(entry, field) is not None
    field = max(counts, key=counts.__getitem__)
    return DEFAULT_EMBEDDERS[field] if counts[field] else None


def encode(
    model: str,
    network: Network,
    device: str,
    values: Sequence[str | None],
    settings: Settings,
    on_progress: Callable[[int, int], None],
) -> Embedded:
    field = "image" if isinstance(network, ImageNetwork) else "text"
    skipped = {at: f"The item has no data.{field}." for at, value in enumerate(values) if value is None}
    places: dict[str, list[int]] = {}
    for at, value in enumerate(values):
        if value is not None:
            places.setdefault(value, []).append(at)
    vectors, done = np.zeros((len(values), network.dimension), np.float32), len(skipped)
    placed = Placement(network, device)
    with ThreadPoolExecutor(_READERS) as readers:
        # A batch is padded to its longest text.
        for batch in slices(sorted(places, key=len, reverse=True), network.batch_size):
            inputs: list[Any] = list(batch)
            if isinstance(network, ImageNetwork):
                inputs = list(readers.map(partial(_pixels, network, settings), batch))
            usable = [given for given in inputs if not isinstance(given, UnusableImage)]
            outputs = iter(torch.nn.functional.normalize(placed(usable)).numpy())
            for value, given in zip(batch, inputs, strict=True):
                if isinstance(given, UnusableImage):
                    skipped |= dict.fromkeys(places[value], str(given))
                elif np.isfinite(vector := next(outputs)).all():
                    vectors[places[value]] = vector
                else:
                    skipped |= dict.fromkeys(places[value], "The model's output is not finite.")
                done += len(places[value])
            on_progress(done, len(values))
    kept = np.setdiff1d(np.arange(len(values)), list(skipped))
    return Embedded(kept, vectors[kept], skipped, model, placed.device)


def _pixels(network: ImageNetwork, settings: Settings, reference: str) -> torch.Tensor | UnusableImage:
    try:
        return network.prepare(decode_image(image_bytes(reference, settings), settings.max_image_pixels))
    except UnusableImage as error:
        return error
