"""Strategies that spread a batch out."""

from functools import partial

from nextpick_engine.catalog.base import SpaceParams, Strategy

LOW_DIMENSIONAL = (
    "Gilhuber et al., Accelerating Diversity Sampling for Deep Active Learning "
    "By Low-Dimensional Representations (2022)"
)
_in_any_space = partial(Strategy, source=LOW_DIMENSIONAL, params=SpaceParams, needs=("embeddings",))

STRATEGIES = (
    _in_any_space(
        name="kmeans-center",
        summary="k-means with a cluster for each pick, then the item nearest each centre.",
        function="kmeans_center:select",
    ),
    _in_any_space(
        name="kmeans-pp",
        summary="Items drawn in proportion to their squared distance from the nearest earlier pick.",
        function="kmeans_pp:select",
    ),
    Strategy(
        name="badge",
        summary="k-means++ on the gradients that each item's predicted label would give the last layer.",
        source="Ash et al., Deep Batch Active Learning by Diverse, Uncertain Gradient Lower Bounds (2020)",
        needs=("embeddings", "probabilities"),
        tasks=("classification", "multilabel", "detection"),
        function="badge:select",
    ),
    _in_any_space(
        name="kcenter-greedy",
        summary="Again and again, the item farthest from the labelled items and the picks so far.",
        function="kcenter:select",
    ),
    Strategy(
        name="coreset",
        summary="kcenter-greedy on the embeddings.",
        source="Sener and Savarese, Active Learning for Convolutional Neural Networks (2018)",
        needs=("embeddings",),
        function="kcenter:coreset",
    ),
)
