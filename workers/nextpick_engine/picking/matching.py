"""For points that are not items, such as cluster centres, the nearest items."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from nextpick_engine.batch import AllowedRows
from nextpick_engine.context import Context
from nextpick_engine.numerics.distances import squared_distances
from nextpick_engine.pool import Rows

TILE_VALUES = 2**22


def pick_nearest(
    context: Context,
    rows: Rows,
    points: Tensor,
    targets: Tensor,
    describe: Callable[[int, float], dict[str, Any]],
) -> None:
    """For each target in turn, add the nearest of `rows`, at `points`, that the batch still allows.

    `describe(target's index, distance)` gives the arguments of `BatchBuilder.add` after the row.
    """
    batch = context.batch
    allowed_rows = AllowedRows(batch, rows)
    barred = np.zeros(len(rows), np.float32)
    height = max(16, TILE_VALUES // len(rows))
    for start in range(0, len(targets), height):
        tile = squared_distances(targets[start : start + height], points).cpu().numpy()
        for index, squared in enumerate(tile, start):
            while not batch.full:
                best = int((squared + barred).argmin())
                if barred[best]:
                    return
                barred[best] = np.inf
                if batch.offer(rows[best], **describe(index, float(squared[best]) ** 0.5)):
                    break
                barred[allowed_rows.closed()] = np.inf
