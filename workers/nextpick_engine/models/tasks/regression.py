"""A number for each item. Every measure of uncertainty is the prediction's standard deviation."""

from functools import partial

from torch import Tensor

from nextpick_engine.errors import MissingInput
from nextpick_engine.models.ridge import RidgeHead
from nextpick_engine.models.tasks.base import Items, Measure, Predictions
from nextpick_engine.numerics.storage import array_reader

NO_SPREAD = "There is no spread"


def predict(items: Items) -> Predictions:
    if items.pool.spread is not None:
        read = array_reader(items.pool.spread, items.device)
        return Predictions("caller", lambda rows, _: read(rows).nan_to_num_(0))
    labels = items.training_labels(NO_SPREAD)
    if labels.min() == labels.max():
        raise MissingInput(f"{NO_SPREAD}, and the built-in head needs two labels that differ")
    head = items.head(RidgeHead)
    return Predictions(
        "head", lambda rows, _: items.space.map(head.spread, rows), of_points=partial(_spread, head)
    )


def _spread(head: RidgeHead, measure: Measure, points: Tensor) -> Tensor:
    return head.spread(points)
