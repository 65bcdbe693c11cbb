"""k-means++ seeding over the candidates. Pending items count as earlier picks; labelled ones do not."""

import numpy as np

from nextpick_engine.catalog.base import SpaceParams
from nextpick_engine.context import Context
from nextpick_engine.numerics.distances import squared_distances
from nextpick_engine.picking.seeding import Geometry, draw_apart


def select(context: Context, params: SpaceParams) -> None:
    space, batch = context.space(params.space), context.batch
    centres = np.concatenate([context.pool.pending, batch.rows])
    if not len(centres):
        centres = context.rng.choice(context.candidates, 1)
        batch.offer(centres[0], space.scale, "The first pick is drawn at random.")
    geometry = Geometry(space.map, squared_distances, space.scale)
    draw_apart(context, geometry, centres, "It was drawn for being far from the earlier picks.")
