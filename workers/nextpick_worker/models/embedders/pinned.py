"""Embeds new texts or images exactly as a pool's items were."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nextpick_engine.errors import SelectionError
from nextpick_server.core.errors import Forbidden
from nextpick_server.core.settings import Settings
from nextpick_server.work.embedding.models import require_allowed
from nextpick_worker.models.embedders import files, networks
from nextpick_worker.models.embedders.encoding import Embedded, encode
from nextpick_worker.models.embedders.files import ModelFiles


def locate_allowed(embedder: Mapping[str, Any], settings: Settings) -> ModelFiles:
    try:
        require_allowed(embedder["model"], settings)
    except Forbidden as refusal:
        raise SelectionError(refusal.detail) from None
    legacy = embedder.get("method") is None
    return files.locate(embedder["model"], embedder.get("revision"), settings.embedder_code, legacy)


def locate_exactly(embedder: Mapping[str, Any], settings: Settings) -> ModelFiles:
    found = locate_allowed(embedder, settings)
    if found.revision != embedder["revision"]:
        raise SelectionError(f"The files in {found.name} have changed, or differ between the workers.")
    return found


def embed_like(
    embedder: Mapping[str, Any],
    inputs: Sequence[str | None],
    settings: Settings,
    device: str,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Embedded:
    """`embedder` has the `model`, `revision` and `method` that a layer of embeddings was made with."""
    found = locate_exactly(embedder, settings)
    return encode(
        found.name, networks.load(found, settings.embedder_code), device, inputs, settings, on_progress
    )
