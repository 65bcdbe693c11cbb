"""Embeds in the caller's own process, for commands that need no server."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

from nextpick.embedders import files, networks
from nextpick_engine.errors import SelectionError
from nextpick_server.core.settings import DEFAULT_EMBEDDERS, MULTILINGUAL_EMBEDDER, Settings
from nextpick_server.work.embedding.models import AUTO
from nextpick_worker.models.embedders import languages
from nextpick_worker.models.embedders.encoding import Data, Embedded, default_model, encode, value_of
from nextpick_worker.models.embedders.pinned import as_selection_error

_EVERYWHERE = ["/"] if os.name == "posix" else [f"{drive}:/" for drive in ascii_uppercase]


@as_selection_error()
def embed_items(
    data: Sequence[Data],
    model: str = AUTO,
    device: str = "cpu",
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Embedded:
    """The user is the operator here, so any model and any file is allowed. URLs still need their host."""
    settings = Settings(image_folders=_EVERYWHERE)
    name = default_model(data) if model == AUTO else model
    if name is None:
        raise SelectionError("The items have neither text nor images to embed.")
    texts = [text for entry in languages.sample(data) if (text := value_of(entry, "text"))]
    if model == AUTO and name == DEFAULT_EMBEDDERS["text"] and languages.need_multilingual(texts):
        # Where it cannot be fetched, the English model goes on with a warning.
        with suppress(files.EmbedderError):
            name = files.locate(MULTILINGUAL_EMBEDDER, None, settings.embedder_code).name
    if model != AUTO and Path(name).is_dir():
        name = str(Path(name).resolve())
    found = files.locate(name, None, settings.embedder_code)
    network = networks.load(found, settings.embedder_code)
    values = [value_of(entry, found.embedder.field) for entry in data]
    embedded = encode(
        network,
        device,
        values,
        settings,
        lambda share: on_progress(round(share * len(data)), len(data)),
        fast=True,
    )
    warning = languages.warning(name, network, texts) if found.embedder.field == "text" else None
    return replace(embedded, model=name, warnings=(warning,) if warning else ())
