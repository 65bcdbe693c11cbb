"""Strategies that pick regions of an image."""

from dataclasses import dataclass
from functools import partial

from nextpick_engine.catalog.base import Params, Strategy, option
from nextpick_engine.catalog.mala import PAPER

MOST_REGIONS = 4096
"""For one image in one round: as many as one label can bring back."""
LEAST_ROOM = 1e-3
"""An image with less than this share of it left counts as wholly labelled."""


@dataclass(frozen=True, kw_only=True)
class RegionParams(Params):
    share: float = option(
        0.022,
        "Segmentation: the most of an image's area that its regions may cover in one round.",
        ge=1e-6,
        le=1,
    )
    radius: int = option(1, "Segmentation: a region is a square of 2 × radius + 1 cells a side.", ge=1, le=64)


@dataclass(frozen=True, kw_only=True)
class RiMalaParams(RegionParams):
    alpha: float = option(
        0.75, "The weight of impurity; density has the rest. 0.5 ranks by their plain product.", gt=0, le=1
    )
    samples: int = option(4000, "MALA samples behind the density of a cell.", ge=10, le=200_000)
    bandwidth: float | None = option(
        None,
        "Of the density's Gaussian kernel, in the units of the cell embeddings. By default from the data.",
        gt=0,
    )


SEGMENTATION = ("segmentation",)
_by_impurity = partial(Strategy, source=PAPER, needs=("embeddings", "probabilities"), tasks=SEGMENTATION)

STRATEGIES = (
    _by_impurity(
        name="ri-mala",
        summary="Regions by the impurity of their predicted classes times their DW-MALA density.",
        params=RiMalaParams,
        function="regions:mala",
    ),
    Strategy(
        name="ri-pu",
        summary="Regions by the impurity of their predicted classes times their mean entropy.",
        source="Xie et al., Towards Fewer Annotations: Active Learning via Region Impurity and "
        "Prediction Uncertainty for Domain Adaptive Semantic Segmentation (2022)",
        params=RegionParams,
        needs=("probabilities",),
        tasks=SEGMENTATION,
        function="regions:prediction_uncertainty",
    ),
    _by_impurity(
        name="ri-badge",
        summary="badge among the most impure regions.",
        params=RegionParams,
        function="region_shortlist:badge",
    ),
    _by_impurity(
        name="ri-probcover",
        summary="probcover among the most impure regions.",
        params=RegionParams,
        function="region_shortlist:probcover",
    ),
    Strategy(
        name="ri-random",
        summary="Random regions of random images: the baseline.",
        source=PAPER,
        params=RegionParams,
        tasks=SEGMENTATION,
        function="regions:random",
    ),
)
