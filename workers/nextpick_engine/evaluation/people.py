"""Holds a pool's votes against what its model would have said without them."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.labels import assessment
from nextpick_engine.labels.assessment import Assessment
from nextpick_engine.labels.sources import Source
from nextpick_engine.pool import Floats, Mask, Rows
from nextpick_engine.tasks.base import Model

M = TypeVar("M", bound=Model)

FEWEST_OVERRULED = 5
NOISY = 0.03
"""With a smaller share of doubtful labels, training again with weights is not worth its time."""


def assess(pool: PoolState, model: Model | None, others: Sequence[Source] = ()) -> Assessment:
    """`model` has learned from all of the pool's training labels."""
    learner = [] if model is None else [as_source(pool, model, pool.training, pool.labelled)]
    return assessment.assess(pool.votes, [*learner, *others], pool.task.answer_count)


def as_source(pool: PoolState, model: Model, training: Rows, wanted: Mask) -> Source:
    """Its guesses for the `wanted` rows. A label that it learned, or a copy's, is judged only out of fold."""
    task, copies = pool.task, pool.copies
    seen = pool.labelled & np.isin(copies, copies[training])
    unseen = np.flatnonzero(wanted & pool.embedded & ~seen)
    parts = [task.top_k(model.outputs(block)) for block in task.blocks(unseen)]
    places = np.full(len(copies), -1)
    if (folds := model.out_of_fold()) is not None:
        places[copies[folds[0]]] = len(unseen) + np.arange(len(folds[0]))
        places = np.where(wanted & seen, places[copies], -1)
        parts.append(task.top_k(folds[1]))
    places[unseen] = np.arange(len(unseen))
    rows = np.flatnonzero(places >= 0)
    parts = parts or [(task.unanswered(0)[:, None], np.zeros((0, 1)))]
    answers, chances = (np.concatenate(each)[places[rows]] for each in zip(*parts, strict=True))
    return Source(rows, answers, chances, is_learner=True)


def discounting(pool: PoolState, rows: Rows, fit: Callable[[Floats | None], M]) -> M:
    """Fits the labels of `rows`. If many are doubtful, it fits again with each weighed by its confidence.

    A model also doubts the hard items that teach it most, so its doubt alone discounts nothing.
    """
    model = fit(None)
    if not pool.task.has_votes or len(rows) < 2 * assessment.FEWEST_LABELS or model.out_of_fold() is None:
        return model
    wanted = np.isin(np.arange(len(pool.answers)), rows)
    votes = pool.votes.about(wanted)
    if len(votes.rows) <= len(rows) and len(np.unique(votes.annotators)) < 2:
        return model
    found = assessment.assess(votes, [as_source(pool, model, rows, wanted)], pool.task.answer_count)
    suspect = np.bincount(votes.rows, _known_to_slip(found)[votes.annotators], len(wanted)) > 0
    weights = 1 - (found.error_probabilities(pool.answers) * suspect)[rows]
    return fit(weights.astype(np.float32)) if weights.mean() < 1 - NOISY else model


def _known_to_slip(found: Assessment) -> Mask:
    """By annotator: others have overruled several of their answers, or are clearly better."""
    votes = found.votes
    overruled = votes.answers != found.answers[found.fitted.items]
    rates = [one.error_rate for one in found.reliability]
    best = min((rate.high for rate in rates if rate), default=1)
    worse = np.array([rate is not None and rate.low > best for rate in rates])
    return np.asarray(worse | (np.bincount(votes.annotators, overruled, len(rates)) >= FEWEST_OVERRULED))
