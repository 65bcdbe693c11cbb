"""Score each item by itself, and take the best."""

import torch

from nextpick_engine.catalog import Params
from nextpick_engine.context import Context
from nextpick_engine.models.tasks.base import Measure


def random(context: Context, params: Params) -> None:
    draws = torch.from_numpy(context.rng.random(len(context.candidates)))
    context.batch.take_best(context.candidates, draws, "Drawn at random.")


def margin(context: Context, params: Params) -> None:
    _most_uncertain(context, "margin", "Of the items left, the model's two best answers are closest here.")


def entropy(context: Context, params: Params) -> None:
    _most_uncertain(context, "entropy", "Of the items left, its prediction is the most spread out.")


def least_confidence(context: Context, params: Params) -> None:
    _most_uncertain(context, "least-confidence", "Of the items left, the model is least sure of it.")


def score(context: Context, params: Params) -> None:
    assert context.pool.scores is not None
    scores = torch.from_numpy(context.pool.scores[context.candidates])
    context.batch.take_best(
        context.candidates, scores, "Of the items left, it has the highest score of your own."
    )


def _most_uncertain(context: Context, measure: Measure, reason: str) -> None:
    uncertainty = context.uncertainty(context.candidates, measure)
    context.batch.take_best(context.candidates, uncertainty, reason, uncertainty=uncertainty)
