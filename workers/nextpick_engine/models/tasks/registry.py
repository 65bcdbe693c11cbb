"""Each task's way to predictions. One raises `MissingInput` where the pool allows none."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from nextpick_engine.numerics.storage import Reader
from nextpick_engine.tasks import (
    classification,
    detection,
    multilabel,
    parts,
    regression,
    segmentation,
    tokens,
)
from nextpick_engine.tasks.base import Predictions

if TYPE_CHECKING:
    from nextpick_engine.context import Context

PREDICTORS: Mapping[str, Callable[["Context"], Predictions]] = {
    "classification": classification.predict,
    "multilabel": multilabel.predict,
    "regression": regression.predict,
    "detection": detection.predict,
    "tokens": tokens.predict,
    "segmentation": segmentation.predict,
}


def pooled_embeddings(context: "Context") -> Reader | None:
    """For items with no embedding of their own: the mean of those of their cells or boxes."""
    cells = context.pool.cell_embeddings
    vectors = parts.present(context.pool.box_embeddings) if cells is None else parts.as_parts(cells)
    return None if vectors is None else parts.mean_reader(context, vectors)
