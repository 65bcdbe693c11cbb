"""Boxes on an image. A box's probabilities sum to at most 1; the rest is the chance that it is background."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from nextpick_engine.errors import MissingInput
from nextpick_engine.pool import Rows
from nextpick_engine.tasks import parts
from nextpick_engine.tasks.base import Measure, Predictions
from nextpick_engine.tasks.classification import uncertainty

if TYPE_CHECKING:
    from nextpick_engine.context import Context


def with_background(probabilities: Tensor) -> Tensor:
    return torch.cat([probabilities, (1 - probabilities.sum(1, keepdim=True)).clamp_min(0)], 1)


def predict(context: "Context") -> Predictions:
    boxes = parts.present(context.pool.box_probabilities)
    if boxes is None:
        raise MissingInput("There are no predicted boxes")
    how = context.params.aggregate or "sum"

    def of_images(rows: Rows, measure: Measure) -> Tensor:
        return parts.combined(context, rows, how, lambda p: uncertainty(with_background(p), measure), boxes)

    return Predictions("caller", of_images, parts.mean_reader(context, boxes))
