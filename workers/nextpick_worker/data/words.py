"""Texts that are no items, such as the names of classes, as points among a pool's embeddings."""

from collections.abc import Sequence

from nextpick.standalone.columns import joined_vectors
from nextpick_engine.errors import SelectionError
from nextpick_engine.models.learner.inputs import class_texts
from nextpick_engine.pool import Floats
from nextpick_worker.data.run import Run
from nextpick_worker.models.embedders import pinned
from nextpick_worker.models.embedders.encoding import encode


def embed_texts(run: Run, texts: Sequence[str]) -> Floats:
    layer = run.reader.layers.get("embedding")
    if layer is None or not layer.is_of_texts:
        raise SelectionError("Words can be used only in a pool whose texts the service has embedded.")
    with run.monitor.phase("embed"):
        network = pinned.load(pinned.locate_exactly(layer.meta["embedder"], run.settings), run.settings)
        embedded = encode(
            network, run.embedder_device, texts, run.settings, lambda _: run.monitor.tick(), task="query"
        )
    for position, cause in embedded.skipped.items():
        raise SelectionError(f"Text {position + 1} could not be embedded. {cause}")
    return joined_vectors(embedded.vectors, layer.meta.get("beside"), texts)


def embed_if_possible(run: Run, texts: Sequence[str], warning: str) -> Floats | None:
    """None in a pool that has no embedded texts, and with the `warning` if embedding fails."""
    if (layer := run.reader.layers.get("embedding")) is None or not layer.is_of_texts:
        return None
    try:
        return embed_texts(run, texts)
    except SelectionError as error:
        run.warnings.append(f"{warning} {error}")
        return None


def class_vectors(run: Run) -> Floats | None:
    """Of each class's name and description. None unless the pool is one of texts, with words for classes."""
    texts = class_texts(run.pool.classes, run.pool.settings.class_descriptions)
    # Codes such as 0 and 1, or A1 and B2, say nothing of their classes.
    are_words = 2 * sum(sum(map(str.isalpha, text)) > 1 for text in texts) > len(texts) > 1
    return embed_if_possible(run, texts, "The names of the classes were not used.") if are_words else None
