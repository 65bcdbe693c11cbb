"""Score every cell of an image, take the windows round the best, and rank the images by those windows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.catalog.regions import MOST_REGIONS, RegionParams, RiMalaParams
from nextpick_engine.context import Context
from nextpick_engine.models.tasks.base import uncertainty
from nextpick_engine.numerics.rectangles import area
from nextpick_engine.numerics.space import centre_and_scale, standardise_
from nextpick_engine.strategies.shared import cells
from nextpick_engine.strategies.shared.density import fit_density
from nextpick_engine.strategies.shared.windows import Region, best_regions, impurity, window_mean

MOST_CELLS = 4_000_000
"""Images are sampled so that about this many cells are scored, unless the batch alone has more."""
MIXTURE_CELLS = 20_000
GRID_WITHOUT_OUTPUTS = (64, 64)


def random(context: Context, params: RegionParams) -> None:
    pool, batch = context.pool, context.batch
    grids = pool.cell_embeddings if pool.cell_probabilities is None else pool.cell_probabilities
    shape = GRID_WITHOUT_OUTPUTS if grids is None else grids.shape[1:3]
    before = len(batch.picks)
    draws = torch.from_numpy(context.rng.random(len(context.candidates)))
    batch.take_best(context.candidates, draws, "Its regions were drawn at random.")
    for index, pick in enumerate(batch.picks[before:], before):
        context.monitor.tick()
        taken = pool.taken_regions.get(pick.row, ())
        set_regions(
            context, index, best_regions(context.rng.random(shape), taken, params.share, params.radius)
        )


def prediction_uncertainty(context: Context, params: RegionParams) -> None:
    def score(row: int, probabilities: Tensor) -> Tensor:
        entropy = window_mean(uncertainty(probabilities, "entropy"), params.radius)
        return break_ties(impurity(probabilities, params.radius) * entropy, entropy)

    pick_images(context, params, score, "Its regions mix classes, and the model is unsure there.")


def mala(context: Context, params: RiMalaParams) -> None:
    cells.probability_grids(context)
    features = cells.feature_grids(context)
    sample = cells.sample_unlabelled(context, features, MIXTURE_CELLS)
    centre, scale = centre_and_scale(sample)
    points = standardise_(sample, centre, scale)
    density = fit_density(context, points, samples=params.samples, bandwidth=params.bandwidth, scale=scale)
    densest = float(density.log_density(points[:: len(points) // 2048 + 1]).max())

    def score(row: int, probabilities: Tensor) -> Tensor:
        scores = impurity(probabilities, params.radius).double().pow(params.alpha)
        # The density is by far the dearer factor, and makes no difference where the impurity is zero.
        mixed = scores > 0
        if mixed.any():
            impure = standardise_(cells.read_under(context, features, row, mixed), centre, scale)
            with context.monitor.phase("kde"):
                relative = density.log_density(impure) - densest
            scores[mixed] *= relative.mul_(1 - params.alpha).clamp_(-600, 600).exp_()
        return scores

    pick_images(context, params, score, "Its regions mix classes, and are typical of the pool.")


def break_ties(scores: Tensor, second: Tensor) -> Tensor:
    """Impurity takes few values, and is zero over most of an image."""
    return scores.double() + 1e-9 * second.double()


def pick_images(
    context: Context,
    params: RegionParams,
    score: Callable[[int, Tensor], Tensor],
    reason: str,
    times: int = 1,
) -> dict[int, list[Region]]:
    """Add the images whose best regions have the highest mean `score(row, cell probabilities)`.

    Gives, by place in the batch, regions that fill `times` × the share, for the caller to choose among.
    """
    batch, grids = context.batch, cells.probability_grids(context)
    rows = context.sample(
        context.candidates, max(2 * batch.room, MOST_CELLS // grids[0, ..., 0].size), "images"
    )
    found = {}
    for done, row in enumerate(rows.tolist()):
        context.monitor.tick(done / len(rows))
        scores = score(row, cells.read(context, grids, row)).cpu().numpy()
        found[row] = best_regions(
            scores, context.pool.taken_regions.get(row, ()), params.share, params.radius, times
        )
    means = [np.mean([region.score for region in fitting(found[row], params.share)]) for row in found]
    before = len(batch.picks)
    batch.take_best(rows, torch.tensor(means), reason)
    shortlists = {index: found[pick.row] for index, pick in enumerate(batch.picks[before:], before)}
    for index, regions in shortlists.items():
        set_regions(context, index, fitting(regions, params.share))
    return shortlists


def fitting(regions: list[Region], share: float) -> list[Region]:
    """The first of the regions that stay within the share together."""
    areas = np.cumsum([area([region.rectangle]) for region in regions[:MOST_REGIONS]])
    return regions[: np.searchsorted(areas, share * (1 + 1e-8), side="right")]


def set_regions(context: Context, index: int, regions: list[Region]) -> None:
    pick = context.batch.picks[index]
    if len(regions) == MOST_REGIONS:
        context.warn(
            f"An image gets at most {MOST_REGIONS:,} regions a round. To fill the share, raise radius."
        )
    rectangles = tuple(region.rectangle for region in regions)
    explanation = pick.explanation | {"share": area(rectangles)}
    context.batch.picks[index] = replace(pick, regions=rectangles, explanation=explanation)
