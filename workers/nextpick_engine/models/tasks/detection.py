"""Boxes on an image. A box's probabilities sum to at most 1; the rest is the chance that it is background."""

import torch
from torch import Tensor

from nextpick_engine.errors import MissingInput
from nextpick_engine.models.tasks import parts
from nextpick_engine.models.tasks.base import Items, Measure, Predictions
from nextpick_engine.models.tasks.whole_items import uncertainty
from nextpick_engine.pool import Rows


def with_background(probabilities: Tensor) -> Tensor:
    return torch.cat([probabilities, (1 - probabilities.sum(1, keepdim=True)).clamp_min(0)], 1)


def predict(items: Items) -> Predictions:
    boxes = parts.present(items.pool.box_probabilities)
    if boxes is None:
        raise MissingInput("There are no predicted boxes")
    how = items.aggregate or "sum"

    def of_images(rows: Rows, measure: Measure) -> Tensor:
        return parts.combined(items, rows, how, lambda p: uncertainty(with_background(p), measure), boxes)

    return Predictions("caller", of_images, parts.mean_reader(items, boxes))
