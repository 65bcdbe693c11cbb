"""Each task's way to predictions. One raises `MissingInput` where the pool allows none."""

from collections.abc import Callable, Mapping
from importlib import import_module

from nextpick.tasks import TASK_SPECS
from nextpick_engine.models.tasks import (
    parts,
)
from nextpick_engine.models.tasks.base import Items, Predictions
from nextpick_engine.numerics.storage import Reader

PREDICTORS: Mapping[str, Callable[[Items], Predictions]] = {
    name: import_module(f"{__package__}.{name}".replace("classification", "whole_items")).predict
    for name in TASK_SPECS
}


def pooled_embeddings(items: Items) -> Reader | None:
    """For items with no embedding of their own: the mean of those of their cells or boxes."""
    cells = items.pool.cell_embeddings
    vectors = parts.present(items.pool.box_embeddings) if cells is None else parts.as_parts(cells)
    return None if vectors is None else parts.mean_reader(items, vectors)
