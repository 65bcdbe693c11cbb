"""Texts that are no items, such as the names of classes, as points among a pool's embeddings."""

from collections.abc import Sequence

from nextpick_engine.errors import SelectionError
from nextpick_engine.pool import Floats
from nextpick_worker.data.run import Run
from nextpick_worker.models.embedders.pinned import embed_like
from nextpick_worker.models.training import class_texts


def embed_texts(run: Run, texts: Sequence[str]) -> Floats:
    layer = run.reader.layers.get("embedding")
    if layer is None or not layer.is_of_texts:
        raise SelectionError("Words can be used only in a pool whose texts the service has embedded.")
    with run.monitor.phase("embed"):
        embedded = embed_like(
            layer.meta["embedder"], texts, run.settings, run.device, lambda *_: run.monitor.tick()
        )
    for position, cause in embedded.skipped.items():
        raise SelectionError(f"Text {position + 1} could not be embedded. {cause}")
    return embedded.vectors


def class_vectors(run: Run) -> Floats | None:
    """Of each class's name and description. None unless the pool is one of texts, with classes."""
    pool, layer = run.pool, run.reader.layers.get("embedding")
    if layer is None or not layer.is_of_texts or len(pool.classes) < 2:
        return None
    try:
        return embed_texts(run, class_texts(pool.classes, pool.settings.class_descriptions))
    except SelectionError as error:
        run.warnings.append(f"The names of the classes were not used. {error}")
        return None
