"""Greedy k-center: always the item farthest from what is labelled or picked.

Under a budget it is the distance for each unit of cost that counts.
"""

from nextpick_engine.catalog.base import Params, SpaceParams
from nextpick_engine.context import Context
from nextpick_engine.numerics.distances import squared_norms
from nextpick_engine.picking.farthest import Objective, pick_farthest


def coreset(context: Context, params: Params) -> None:
    select(context, SpaceParams(space="embedding"))


def select(context: Context, params: SpaceParams) -> None:
    space, batch, rows = context.space(params.space), context.batch, context.candidates
    if not len(context.covered):
        # With nothing to be far from, the most central item makes a better start than an outlier.
        away = space.map(squared_norms, rows).sqrt()
        first = int(away.argmin())
        batch.offer(rows[first], float(away.max()) * space.scale, "Nothing is labelled, and it is central.")
    costs = batch.costs(rows).double()
    reason = "Of the items left, it is farthest from the labelled ones and earlier picks"
    reason += "." if context.params.budget is None else ", for its cost."
    objective = Objective(
        lambda distances, positions: distances / costs[positions],
        lambda position, distance, score: {
            "score": score * space.scale,
            "reason": reason,
            "distance": distance * space.scale,
        },
    )
    pick_farthest(context, space, rows, objective)
