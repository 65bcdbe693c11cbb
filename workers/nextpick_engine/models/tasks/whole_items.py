"""Items with one output as a whole: the caller's, or else that of the built-in head."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.catalog.base import Aggregate
from nextpick_engine.errors import MissingInput
from nextpick_engine.models.logistic import LogisticHead
from nextpick_engine.models.ridge import RidgeHead
from nextpick_engine.models.softmax import SoftmaxHead
from nextpick_engine.models.tasks.base import Items, Measure, Predictions, uncertainty
from nextpick_engine.numerics.space import subsample
from nextpick_engine.numerics.storage import Reader, array_reader, memoised
from nextpick_engine.pool import Floats, Pool, Rows

MOST_LABELS = 5000
"""The head of a multi-label or regression pool learns from at most so many."""
COMBINE: dict[Aggregate, Callable[[Tensor, int], Tensor]] = {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
}


def classification(items: Items) -> Predictions:
    if (given := items.pool.probabilities) is not None:
        return Predictions(items, _filled_from_labels(items.pool, given, items.device), uncertainty)
    items.training_labels("There are no probabilities")
    if (head := trained_head(items)) is None:
        raise MissingInput("There are no probabilities, and the built-in head needs labels of two classes")
    return _of_head(items, head, uncertainty)


def multilabel(items: Items) -> Predictions:
    """One yes-or-no question for each class."""
    over_classes = partial(_over_classes, aggregate=items.aggregate or "mean")
    if (given := items.pool.probabilities) is not None:
        return Predictions(items, _filled_with_zeros(given, items.device), over_classes)
    if not items.training_labels("There are no probabilities").any():
        raise MissingInput("There are no probabilities, and no label names a class yet")
    with items.monitor.phase("train"):
        head = LogisticHead.fit(*_sample_of_labels(items), items.monitor)
    return _of_head(items, head, over_classes)


def regression(items: Items) -> Predictions:
    if (given := items.pool.spread) is not None:
        return Predictions(items, _filled_with_zeros(given, items.device), _spread)
    labels = items.training_labels("There is no spread")
    if labels.min() == labels.max():
        raise MissingInput("There is no spread, and the built-in head needs two labels that differ")
    with items.monitor.phase("train"):
        spread = RidgeHead.fit(*_sample_of_labels(items)).spread
    return Predictions(items, partial(items.space.map, spread), _spread, spread)


def trained_head(items: Items) -> SoftmaxHead | None:
    """None without embeddings and labels of two classes."""
    pool = items.pool
    if pool.label_kind != "class" or pool.embeddings is None or pool.labels is None:
        return None
    return items.softmax_head if len(np.unique(pool.labels)) > 1 else None


def _sample_of_labels(items: Items) -> tuple[Tensor, Tensor]:
    """The points and the labels of an even sample of the labelled rows."""
    rows, labels = (
        subsample(np.asarray(each), MOST_LABELS) for each in (items.pool.labelled, items.pool.labels)
    )
    return items.space.take(rows), torch.tensor(labels, device=items.device)


def _of_head(
    items: Items, head: SoftmaxHead | LogisticHead, uncertainty_of: Callable[..., Tensor]
) -> Predictions:
    read = memoised(partial(items.space.map, head.predict), items.row_count, len(head.bias), items.device)
    return Predictions(items, read, uncertainty_of, head.predict)


def _over_classes(yes: Tensor, measure: Measure, aggregate: Aggregate) -> Tensor:
    return COMBINE[aggregate](uncertainty(torch.stack([yes.nan_to_num_(0), 1 - yes], 2), measure), 1)


def _spread(deviations: Tensor, measure: Measure) -> Tensor:
    """Every measure of a number's uncertainty is the prediction's standard deviation."""
    return deviations


def _filled_with_zeros(outputs: Floats, device: torch.device) -> Reader:
    read = array_reader(outputs, device)
    return lambda rows: read(rows).nan_to_num_(0)


def _filled_from_labels(pool: Pool, probabilities: Floats, device: torch.device) -> Reader:
    """A labelled row without probabilities is certain of its label; any other such row is uniform."""
    read = array_reader(probabilities, device)

    def filled(rows: Rows) -> Tensor:
        values = read(rows)
        missing = values[:, 0].isnan().cpu().numpy()
        if missing.any():
            stand_ins = np.full((missing.sum(), values.shape[1]), 1 / values.shape[1], np.float32)
            if pool.labels is not None:
                known = np.isin(rows[missing], pool.labelled)
                labels = pool.labels[np.searchsorted(pool.labelled, rows[missing][known])]
                stand_ins[known] = labels[:, None] == np.arange(values.shape[1])
            values[torch.as_tensor(missing, device=device)] = torch.as_tensor(stand_ins, device=device)
        return values

    return filled
