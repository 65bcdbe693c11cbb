"""A class for each cell of a grid over the image. Strategies that rank whole images see it through this."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from nextpick_engine.errors import MissingInput
from nextpick_engine.models.tasks import parts
from nextpick_engine.models.tasks.base import Items, Measure, Predictions
from nextpick_engine.models.tasks.whole_items import uncertainty
from nextpick_engine.numerics.rectangles import has_room, remainder
from nextpick_engine.pool import Pool, Rows
from nextpick_engine.ranking import Pick


def open_images(pool: Pool) -> Pool:
    """An image with room left is a candidate and not yet labelled; one without is the reverse."""
    whole = [row for row, taken in pool.taken_regions.items() if not has_room(taken)]
    done = np.isin(pool.candidates, whole)
    candidates = pool.candidates[~done]
    labelled = np.setdiff1d(np.union1d(pool.labelled, pool.candidates[done]), candidates)
    return replace(pool, candidates=candidates, labelled=labelled)


def with_regions(pool: Pool, picks: list[Pick]) -> list[Pick]:
    """An image picked as a whole asks for all of it that is not labelled yet."""
    if pool.task != "segmentation":
        return picks
    return [
        replace(pick, regions=pick.regions or remainder(pool.taken_regions.get(pick.row, ())))
        for pick in picks
    ]


def predict(items: Items) -> Predictions:
    if items.pool.cell_probabilities is None:
        raise MissingInput("There are no cell probabilities")
    cells = parts.as_parts(items.pool.cell_probabilities)
    how = items.aggregate or "mean"

    def of_images(rows: Rows, measure: Measure) -> Tensor:
        return parts.combined(items, rows, how, lambda p: uncertainty(p, measure), cells)

    return Predictions("caller", of_images, parts.mean_reader(items, cells))
