"""Strategies that cover the pool with labelled items."""

from dataclasses import dataclass

from nextpick_engine.catalog.base import Params, Strategy, option
from nextpick_engine.catalog.regions import RegionParams


@dataclass(frozen=True, kw_only=True)
class SampledParams(Params):
    candidates: int = option(
        10_000, "Pick among a random sample of at most this many items.", ge=500, le=20_000
    )


@dataclass(frozen=True, kw_only=True)
class CoverageParams(SampledParams):
    targets: int = option(
        4000, "Measure coverage on a random sample of at most this many items.", ge=500, le=10_000
    )


@dataclass(frozen=True, kw_only=True)
class MaxHerdingParams(CoverageParams):
    bandwidth: float = option(
        1.0, "σ of the kernel exp(−d²/σ²), between vectors of unit length.", gt=0, le=1000
    )


@dataclass(frozen=True, kw_only=True)
class ProbCoverParams(CoverageParams):
    radius: float | None = option(
        None, "Of the balls, in the units of the embeddings. By default it follows from `purity`.", gt=0
    )
    purity: float = option(0.95, "The share of balls that must lie within one k-means cluster.", gt=0, le=1)


@dataclass(frozen=True, kw_only=True)
class TypiClustParams(SampledParams):
    neighbours: int = option(20, "An item is typical if it is close to this many neighbours.", ge=1, le=1000)
    max_clusters: int = option(500, "The most k-means clusters.", ge=1, le=5000)


STRATEGIES = (
    Strategy(
        name="auto",
        summary="The default. Covers the items that the model is unsure of. May improve between releases.",
        source="nextpick",
        params=RegionParams,
        function="auto:select",
    ),
    Strategy(
        name="maxherding",
        summary="The item that adds most kernel coverage of the pool, again and again.",
        source="Bae, Noh and Sutherland 2024, MaxHerding",
        params=MaxHerdingParams,
        needs=("embeddings",),
        function="maxherding:maxherding",
    ),
    Strategy(
        name="uherding",
        summary="MaxHerding with each item weighted by its uncertainty, and a kernel that narrows over time.",
        source="Bae, Oliveira and Sutherland 2025, Uncertainty Herding",
        params=CoverageParams,
        needs=("embeddings", "probabilities"),
        function="maxherding:uherding",
    ),
    Strategy(
        name="typiclust",
        summary="The most typical item of each large cluster that has the fewest labels.",
        source="Hacohen, Dekel and Weinshall 2022, Active Learning on a Budget",
        params=TypiClustParams,
        needs=("embeddings",),
        function="typiclust:select",
    ),
    Strategy(
        name="probcover",
        summary="The item with most uncovered neighbours within a radius, again and again.",
        source="Yehuda, Dekel, Hacohen and Weinshall 2022, Active Learning Through a Covering Lens",
        params=ProbCoverParams,
        needs=("embeddings",),
        function="probcover:select",
    ),
)
