"""From items' data to unit vectors, and the cause for each item that gets none."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from nextpick.embedders.image_network import ImageNetwork
from nextpick.embedders.networks import Network
from nextpick.embedders.placement import Placement
from nextpick.embedders.vectors import images_at_once, placed, text_vectors
from nextpick.images import UnusableImage, decode_image
from nextpick.standalone.runtime import unit_rows
from nextpick_engine.pool import Floats, Rows
from nextpick_server.core.settings import DEFAULT_EMBEDDERS, Settings
from nextpick_server.core.sql import slices
from nextpick_worker.models.embedders.sources import image_bytes

Data = Mapping[str, Any] | None

# Each may hold a whole decoded photograph.
_READERS = 4


@dataclass(frozen=True)
class Embedded:
    at: Rows
    """The positions that got a vector, ascending."""
    vectors: Floats
    skipped: dict[int, str]
    """The cause for each other position."""
    device: str
    cut: int = 0
    """How many texts were not read to their end."""
    model: str = ""
    """Like `warnings`, it is set only by `embed_items`, which chooses the model itself."""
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
    network: Network,
    device: str,
    values: Sequence[str | None],
    settings: Settings,
    report: Callable[[float], None] = lambda share: None,
    *,
    task: str = "document",
    fast: bool = False,
) -> Embedded:
    """A pool's items are embedded `fast`. A prediction is not, so that it equals an exported model's."""
    field = "image" if isinstance(network, ImageNetwork) else "text"
    distinct = [value for value in dict.fromkeys(values) if value is not None]
    placement, cut = placed(network, device, fast=fast), 0
    outputs: Iterable[Floats | UnusableImage] = []
    if isinstance(network, ImageNetwork):
        outputs = _image_vectors(network, placement, distinct, settings, report)
    elif distinct:
        outputs, cut = text_vectors(network, placement, distinct, task, report)
    found = dict(zip(distinct, outputs, strict=True))
    vectors, skipped = np.zeros((len(values), network.dimension), np.float32), {}
    for at, value in enumerate(values):
        if value is None:
            skipped[at] = f"The item has no data.{field}."
        elif isinstance(output := found[value], UnusableImage):
            skipped[at] = str(output)
        else:
            vectors[at] = output
    broken = np.flatnonzero(~np.isfinite(vectors).all(1)).tolist()
    skipped |= dict.fromkeys(broken, "The model's output is not finite.")
    kept = np.setdiff1d(np.arange(len(values)), list(skipped))
    return Embedded(kept, vectors[kept], skipped, placement.device, cut)


def _image_vectors(
    network: ImageNetwork,
    placement: Placement,
    references: Sequence[str],
    settings: Settings,
    report: Callable[[float], None],
) -> Iterator[Floats | UnusableImage]:
    done = 0
    with ThreadPoolExecutor(_READERS) as readers:
        for batch in slices(references, images_at_once(placement)):
            inputs = list(readers.map(partial(_pixels, network, settings), batch))
            vectors = iter(unit_rows(placement([one for one in inputs if torch.is_tensor(one)]).numpy()))
            yield from (one if isinstance(one, UnusableImage) else next(vectors) for one in inputs)
            done += len(batch)
            report(done / len(references))


def _pixels(network: ImageNetwork, settings: Settings, reference: str) -> torch.Tensor | UnusableImage:
    try:
        return network.prepare(decode_image(image_bytes(reference, settings), settings.max_image_pixels))
    except UnusableImage as error:
        return error
