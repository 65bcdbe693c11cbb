"""Embeds in the caller's own process, for commands that need no server."""

from collections.abc import Callable, Sequence
from pathlib import Path

from nextpick_engine.errors import SelectionError
from nextpick_server.core.settings import Settings
from nextpick_server.work.embedding.models import AUTO
from nextpick_worker.models.embedders import files, networks
from nextpick_worker.models.embedders.encoding import Data, Embedded, default_model, encode, value_of


def embed_items(
    data: Sequence[Data],
    model: str = AUTO,
    device: str = "cpu",
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    revision: str | None = None,
) -> Embedded:
    """The user is the operator here, so any model and any file is allowed. URLs still need their host."""
    settings = Settings(image_folders=["/"])
    name = default_model(data) if model == AUTO else model
    if name is None:
        raise SelectionError("The items have neither text nor images to embed.")
    if model != AUTO and Path(name).is_dir():
        name = str(Path(name).resolve())
    found = files.locate(name, revision, settings.embedder_code)
    if revision not in (None, found.revision):
        raise SelectionError(f"The files in {name} are not those that made the pool's vectors.")
    network = networks.load(found, device, settings.embedder_code)
    return encode(name, network, [value_of(entry, found.field) for entry in data], settings, on_progress)
