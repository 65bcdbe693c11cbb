"""Shortlist regions in each image, then let a strategy for items choose among those of all the images."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from nextpick_engine.catalog import STRATEGIES
from nextpick_engine.catalog.regions import RegionParams
from nextpick_engine.context import Context
from nextpick_engine.models.tasks.base import uncertainty
from nextpick_engine.picking.fill import fill
from nextpick_engine.pool import Floats, Pool
from nextpick_engine.strategies.regions import break_ties, fitting, pick_images, set_regions
from nextpick_engine.strategies.shared import cells
from nextpick_engine.strategies.shared.windows import Region, impurity, window_mean

SHORTLIST = 4
"""An image's shortlist covers so many times its share."""
REGIONS_AT_ONCE = 4096
MOST_COVERED = 4096


def auto(context: Context, params: RegionParams) -> None:
    def score(row: int, probabilities: Tensor) -> Tensor:
        return window_mean(uncertainty(probabilities, "margin"), params.radius)

    reason = "The model is unsure in its regions, and in others like them."
    _choose(context, params, "auto", pick_images(context, params, score, reason, SHORTLIST))


def badge(context: Context, params: RegionParams) -> None:
    _among_impure(context, params, "badge", "would change the model in different ways")


def probcover(context: Context, params: RegionParams) -> None:
    _among_impure(context, params, "probcover", "have many neighbours far from any label")


def _among_impure(context: Context, params: RegionParams, strategy: str, merit: str) -> None:
    def score(row: int, probabilities: Tensor) -> Tensor:
        entropy = window_mean(uncertainty(probabilities, "entropy"), params.radius)
        return break_ties(impurity(probabilities, params.radius), entropy)

    reason = f"Its regions mix classes, and {merit}."
    _choose(context, params, strategy, pick_images(context, params, score, reason, SHORTLIST))


def _choose(
    context: Context, params: RegionParams, strategy: str, shortlists: dict[int, list[Region]]
) -> None:
    features = cells.feature_grids(context)
    covered = cells.sample_labelled(context, features, MOST_COVERED)
    blocks = np.cumsum([len(regions) for regions in shortlists.values()]) // REGIONS_AT_ONCE
    for block in np.unique(blocks):
        some = {index: shortlists[index] for index in np.array(list(shortlists))[blocks == block].tolist()}
        regions = [region for shortlist in some.values() for region in shortlist]
        pool = _as_items(context, some, features, covered, scored=strategy == "auto")
        wanted = sum(len(fitting(shortlist, params.share)) for shortlist in some.values())
        options = STRATEGIES[strategy].params(balance_by="metadata.image")
        items = replace(context.items, pool=pool, seed=int(context.rng.integers(2**63)), aggregate=None)
        picks = fill(Context(items, options, min(wanted, REGIONS_AT_ONCE)), STRATEGIES[strategy])
        chosen = np.array([pick.row for pick in picks])
        order = np.concatenate([chosen, np.setdiff1d(pool.candidates, chosen)])
        assert pool.groups is not None
        assert pool.embeddings is not None
        for index in some:
            own = order[pool.groups[order] == index]
            set_regions(context, index, fitting([regions[place] for place in own], params.share))
        covered = np.concatenate([covered, pool.embeddings[chosen]])
        covered = covered[context.sample(np.arange(len(covered)), 2 * MOST_COVERED, None)]


def _as_items(
    context: Context, shortlists: dict[int, list[Region]], features: Floats, covered: Floats, *, scored: bool
) -> Pool:
    """A pool of the regions, grouped by image. If `scored`, a region's uncertainty is its score."""
    by_row = {context.batch.picks[at].row: [r.rectangle for r in own] for at, own in shortlists.items()}

    def means(grids: Floats) -> Floats:
        return np.concatenate([cells.region_means(context, grids, row, own) for row, own in by_row.items()])

    images = np.repeat(list(shortlists), [len(regions) for regions in shortlists.values()])
    pool = Pool(
        candidates=np.arange(len(images)),
        pending=len(images) + np.arange(len(covered)),
        embeddings=np.concatenate([means(features), covered]),
        groups=np.pad(images, (0, len(covered))),
    )
    if scored:
        spread = np.array([region.score for regions in shortlists.values() for region in regions], np.float32)
        # Regression is the task whose uncertainty is a given number.
        return replace(pool, task="regression", spread=np.pad(spread, (0, len(covered))))
    probabilities = np.pad(
        means(cells.probability_grids(context)), ((0, len(covered)), (0, 0)), constant_values=np.nan
    )
    return replace(pool, class_count=probabilities.shape[1], probabilities=probabilities)
