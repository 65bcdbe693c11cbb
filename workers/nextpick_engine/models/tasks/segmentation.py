"""Images whose regions are labelled, as the strategies that rank whole images see them."""

from dataclasses import replace

import numpy as np

from nextpick_engine.numerics.rectangles import has_room, remainder
from nextpick_engine.pool import Pool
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
    return [
        replace(pick, regions=pick.regions or remainder(pool.taken_regions.get(pick.row, ())))
        for pick in picks
    ]
