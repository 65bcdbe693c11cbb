"""Any number of classes for each item: one yes-or-no question a class."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from nextpick_engine.catalog.base import Aggregate
from nextpick_engine.errors import MissingInput
from nextpick_engine.models.logistic import LogisticHead
from nextpick_engine.models.tasks.base import Items, Measure, Predictions
from nextpick_engine.models.tasks.whole_items import uncertainty
from nextpick_engine.numerics.storage import Reader, array_reader
from nextpick_engine.pool import Rows

COMBINE: dict[Aggregate, Callable[[Tensor, int], Tensor]] = {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
}


def predict(items: Items) -> Predictions:
    given = items.pool.probabilities
    read = _head_reader(items) if given is None else array_reader(given, items.device)
    aggregate = items.aggregate or "mean"

    def probabilities(rows: Rows) -> Tensor:
        return read(rows).nan_to_num_(0)

    def of_items(rows: Rows, measure: Measure) -> Tensor:
        return _combined(probabilities(rows), aggregate, measure)

    if given is not None:
        return Predictions("caller", of_items, probabilities)
    return Predictions(
        "head", of_items, probabilities, partial(_of_points, items.head(LogisticHead), aggregate)
    )


def _combined(yes: Tensor, aggregate: Aggregate, measure: Measure) -> Tensor:
    return COMBINE[aggregate](uncertainty(torch.stack([yes, 1 - yes], 2), measure), 1)


def _of_points(head: LogisticHead, aggregate: Aggregate, measure: Measure, points: Tensor) -> Tensor:
    return _combined(head.predict(points).nan_to_num_(0), aggregate, measure)


def _head_reader(items: Items) -> Reader:
    if not items.training_labels("There are no probabilities").any():
        raise MissingInput("There are no probabilities, and no label names a class yet")
    head = items.head(LogisticHead)
    return items.reader(head.predict, len(head.bias))
