"""Strategies that spread a batch out."""

from nextpick_engine.catalog.base import SpaceParams, Strategy

LOW_DIMENSIONAL = (
    "Gilhuber et al., Accelerating Diversity Sampling for Deep Active Learning "
    "By Low-Dimensional Representations (2022)"
)

STRATEGIES = (
    Strategy(
        name="kcenter-greedy",
        summary="Again and again, the item farthest from the labelled items and the picks so far.",
        source=LOW_DIMENSIONAL,
        params=SpaceParams,
        needs=("embeddings",),
        module="kcenter",
    ),
    Strategy(
        name="coreset",
        summary="kcenter-greedy on the embeddings.",
        source="Sener and Savarese, Active Learning for Convolutional Neural Networks (2018)",
        needs=("embeddings",),
        module="kcenter",
        function="coreset",
    ),
)
