"""Strategies that train a small network of their own."""

from dataclasses import dataclass

from nextpick_engine.catalog.base import Params, Strategy, option


@dataclass(frozen=True, kw_only=True)
class TrainingParams(Params):
    steps: int = option(200, "Steps of training, each on one minibatch.", ge=1, le=100_000)


@dataclass(frozen=True, kw_only=True)
class VaalParams(TrainingParams):
    latent: int = option(32, "Dimensions of the autoencoder's code.", ge=1, le=1024)


STRATEGIES = (
    Strategy(
        name="vaal",
        summary="The items that look least labelled to a discriminator trained against an autoencoder. "
        "Works on the embeddings, not on raw images.",
        source="Sinha, Ebrahimi and Darrell 2019, Variational Adversarial Active Learning",
        params=VaalParams,
        needs=("embeddings",),
        function="vaal:select",
    ),
    Strategy(
        name="ll4al",
        summary="The items with the highest predicted loss of the built-in head; for other tasks than "
        "classification, of your model, whose loss is the `score` of each labelled item. "
        "With a loss module in your own network, send its output and use `score`.",
        source="Yoo and Kweon 2019, Learning Loss for Active Learning",
        params=TrainingParams,
        needs=("embeddings",),
        tasks=("classification", "multilabel", "regression", "detection", "tokens"),
        function="ll4al:select",
    ),
)
