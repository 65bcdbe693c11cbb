"""DW-MALA, its ablations, and coverage of MALA samples."""

from dataclasses import dataclass
from typing import Literal

from nextpick_engine.catalog.base import Params, SpaceParams, Strategy, option

PAPER = "Hybrid Query Strategy with Diversity-Weighted Metropolis-Adjusted Langevin Algorithm (anonymous)"
MOST_LAYERS = 64


@dataclass(frozen=True, kw_only=True)
class GreedyParams(SpaceParams):
    batch: Literal["greedy", "top_k"] = option(
        "greedy", "greedy updates diversity after each pick. top_k, as in the paper, scores every item once."
    )


@dataclass(frozen=True, kw_only=True)
class DwMalaParams(GreedyParams):
    alpha: float = option(0.75, "The weight of diversity; density has the rest.", ge=0, le=1)
    samples: int = option(20_000, "MALA samples behind the density.", ge=10, le=200_000)
    bandwidth: float | None = option(
        None,
        "The kernel's standard deviation, in the units of the space. By default set from the data.",
        gt=0,
    )
    distance: Literal["euclidean", "cosine", "knn", "lpips"] = option(
        "euclidean",
        "Diversity is the Euclidean or cosine distance to the nearest labelled item, the mean Euclidean "
        "distance to several, or the sum of squared distances between layers scaled to unit length.",
    )
    neighbours: int = option(10, "How many labelled items the distance knn averages over.", ge=1, le=100)
    layers: tuple[int, ...] = option(
        (),
        f"For the distance lpips: the widths of the layers in an embedding, at most {MOST_LAYERS} of them.",
    )
    combine: Literal["weighted_product", "weighted_sum", "sum", "product"] = option(
        "weighted_product",
        "How diversity and density make the score. The weighted forms raise them to alpha and 1 - alpha.",
    )
    density: Literal["auto", "exact"] = option(
        "auto",
        "Above 100,000 candidates, auto estimates the density, and sums it exactly only for "
        "the items that can still be picked. exact sums it for every item.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.distance == "lpips") != bool(self.layers):
            raise ValueError("the distance lpips needs layers, and no other distance takes them")
        if len(self.layers) > MOST_LAYERS or any(width < 1 for width in self.layers):
            raise ValueError(f"layers must be at most {MOST_LAYERS} positive widths")
        if self.layers and self.space != "embedding":
            raise ValueError("the distance lpips works only in the space embedding")


@dataclass(frozen=True, kw_only=True)
class MalaCoverageParams(Params):
    samples: int = option(4000, "MALA samples to cover.", ge=10, le=12_000)
    components: int = option(1024, "Gaussians in the mixture that is fitted to the pool.", ge=1, le=4096)


STRATEGIES = (
    Strategy(
        name="mala-coverage",
        summary="Items that best cover MALA samples of where the pool is dense and the model is unsure.",
        source="This project",
        params=MalaCoverageParams,
        needs=("embeddings",),
        function="mala_coverage:select",
    ),
    Strategy(
        name="dw-mala",
        summary="Items far from the labelled ones, in dense regions; the density comes from MALA samples.",
        source=PAPER,
        params=DwMalaParams,
        needs=("embeddings",),
        function="dw_mala:select",
    ),
    Strategy(
        name="al-mala",
        summary="The items nearest to MALA samples of the pool's distribution.",
        source=f"Ablation in {PAPER}",
        params=SpaceParams,
        needs=("embeddings",),
        function="ablations:al_mala",
    ),
    Strategy(
        name="dwds",
        summary="Distance from the labelled items, times mean cosine similarity to the pool.",
        source=f"Ablation in {PAPER}",
        params=GreedyParams,
        needs=("embeddings",),
        function="ablations:dwds",
    ),
    Strategy(
        name="dwus",
        summary="Entropy, times mean cosine similarity to the pool.",
        source=f"Ablation in {PAPER}",
        params=SpaceParams,
        needs=("embeddings", "probabilities"),
        function="ablations:dwus",
    ),
)
