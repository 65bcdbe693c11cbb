"""DW-MALA's ablations: its samples alone, and a cosine density in place of its own."""

import torch
from torch import Tensor

from nextpick_engine.catalog.base import SpaceParams
from nextpick_engine.catalog.mala import GreedyParams
from nextpick_engine.context import Context
from nextpick_engine.numerics.space import Space, unit_length
from nextpick_engine.picking.farthest import Objective, pick_farthest, pick_top
from nextpick_engine.picking.matching import pick_nearest
from nextpick_engine.strategies.shared.density import FIT_ROWS, sample_pool


def al_mala(context: Context, params: SpaceParams) -> None:
    """The item nearest to each of as many MALA samples as there are picks."""
    space, count = context.space(params.space), context.batch.room
    rows = context.sample(context.candidates, max(FIT_ROWS, 4 * count))
    points = space.take(rows)
    pick_nearest(
        context,
        rows,
        points,
        sample_pool(context, points, count, space.scale),
        lambda index, distance: {
            "score": -distance * space.scale,
            "reason": "It is the nearest item to a sample of the pool's distribution.",
            "distance": distance * space.scale,
        },
    )


def dwds(context: Context, params: GreedyParams) -> None:
    """Diversity × cosine density."""
    space, rows, batch = context.space(params.space), context.candidates, context.batch
    density = cosine_density(context, space)
    weights = density.double() / batch.costs(rows)
    if not len(context.covered):
        reason = "Nothing is labelled, and it points the way that much of the pool does."
        if params.batch == "top_k":
            batch.take_best(rows, weights, reason, density=density)
            return
        first = int(density.argmax())
        if not batch.offer(rows[first], float(density[first]), reason, density=float(density[first])):
            return
    densities = density.cpu().numpy()
    objective = Objective(
        lambda distances, positions: distances * weights[positions],
        lambda position, distance, score: {
            "score": score * space.scale,
            "reason": "It best combines distance from what is labelled with likeness to the pool.",
            "diversity": distance * space.scale,
            "density": float(densities[position]),
        },
    )
    (pick_farthest if params.batch == "greedy" else pick_top)(context, space, rows, objective)


def dwus(context: Context, params: SpaceParams) -> None:
    """Entropy × cosine density."""
    entropy = context.uncertainty(context.candidates, "entropy")
    density = cosine_density(context, context.space(params.space))
    reason = "It best combines the model's uncertainty with likeness to the pool."
    context.batch.take_best(
        context.candidates, entropy * density, reason, uncertainty=entropy, density=density
    )


def cosine_density(context: Context, space: Space) -> Tensor:
    """Each candidate's mean of (1 + cosine) / 2 to all of them: its cosine with the mean unit vector."""
    rows = context.pool.candidates
    total = torch.zeros(space.width, dtype=torch.float64, device=space.device)
    for start in range(0, len(rows), 4096):
        context.monitor.tick()
        total += unit_length(space.raw(rows[start : start + 4096])).sum(0)
    mean = (total / len(rows)).float()
    return context.items.map(
        lambda block: (1 + unit_length(space.raw(block)) @ mean).clamp_min(0) / 2, context.candidates
    )
