"""Score each item by itself, and take the best."""

import numpy as np
import torch

from nextpick_engine.catalog import Params
from nextpick_engine.context import Context
from nextpick_engine.errors import SelectionError
from nextpick_engine.tasks.base import Measure


def random(context: Context, params: Params) -> None:
    draws = torch.from_numpy(context.rng.random(len(context.candidates)))
    context.batch.take_best(context.candidates, draws, "Drawn at random.")


def margin(context: Context, params: Params) -> None:
    _most_uncertain(context, "margin", "The model's two best answers are close.")


def entropy(context: Context, params: Params) -> None:
    _most_uncertain(context, "entropy", "The model's prediction is spread over many answers.")


def least_confidence(context: Context, params: Params) -> None:
    _most_uncertain(context, "least-confidence", "The model has little confidence in its best answer.")


def score(context: Context, params: Params) -> None:
    given = context.pool.scores
    rows = (
        context.candidates[:0]
        if given is None
        else context.candidates[np.isfinite(given[context.candidates])]
    )
    if given is None or not np.isfinite(given[context.pool.candidates]).any():
        raise SelectionError("The strategy score needs items that have a score, and no candidate has one.")
    if len(rows) < len(context.candidates):
        context.warn("Items without a score were left out.")
    if len(rows):
        context.batch.take_best(rows, torch.from_numpy(given[rows]), "It has a high score of your own.")
    else:
        context.batch.close()


def _most_uncertain(context: Context, measure: Measure, reason: str) -> None:
    uncertainty = context.uncertainty(context.candidates, measure)
    context.batch.take_best(context.candidates, uncertainty, reason, uncertainty=uncertainty)
