"""Finds and loads the models that the operator allows, at the revision that a pool has used."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from nextpick.embedders import files, networks, placement
from nextpick.embedders.files import EmbedderError, ModelFiles
from nextpick.inference import Embedder
from nextpick_engine.errors import SelectionError
from nextpick_engine.numerics.storage import drop_resident
from nextpick_server.core.errors import Forbidden
from nextpick_server.core.settings import Settings
from nextpick_server.work.embedding.models import require_allowed

placement.WHEN_OUT_OF_MEMORY.append(drop_resident)


@contextmanager
def as_selection_error() -> Iterator[None]:
    """A job then fails with the cause, and is not tried again."""
    try:
        yield
    except EmbedderError as error:
        raise SelectionError(str(error)) from None
    except Forbidden as refusal:
        raise SelectionError(refusal.detail) from None


@as_selection_error()
def locate_allowed(model: str, settings: Settings, revision: str | None = None) -> ModelFiles:
    require_allowed(model, settings)
    return files.locate(model, revision, settings.embedder_code)


@as_selection_error()
def locate_again(embedder: Mapping[str, Any], settings: Settings) -> ModelFiles | None:
    require_allowed(embedder["model"], settings)
    return files.locate_again(Embedder(**embedder), settings.embedder_code)


def locate_exactly(embedder: Mapping[str, Any], settings: Settings) -> ModelFiles:
    if (found := locate_again(embedder, settings)) is None:
        raise SelectionError(f"The files in {embedder['model']} have changed, or differ between the workers.")
    return found


@as_selection_error()
def load(found: ModelFiles, settings: Settings) -> networks.Network:
    return networks.load(found, settings.embedder_code)
