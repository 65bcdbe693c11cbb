"""Before a search ends, asks again about the rejected items that look most like the found ones."""

import math
from dataclasses import dataclass

import numpy as np

from nextpick_engine.evaluation.sampling import random_keys
from nextpick_engine.goals import second_opinions
from nextpick_engine.goals.base import GoalInput, Offer, Search
from nextpick_engine.models.relevance import relevance
from nextpick_engine.pool import Mask, Numbers, Rows

FOLDS = 3
PRIOR_MISSES, PRIOR_FINDS = 2, 20
"""Until second opinions show otherwise, people are taken to overlook so many for so many finds."""
SHARE_OF_ALLOWANCE = 0.2
"""Of the items that a search may leave, this share is expected to be overlooked ones, and at most half."""
DEVIATIONS = 2
NEIGHBOURS = np.arange(-2, 2)


@dataclass(frozen=True)
class Check:
    missed: float
    """A high estimate of the wanted items that are still rejected."""
    to_ask: int
    queue: list[Offer]


def check(pool: GoalInput, search: Search, sought: int, allowed: int) -> Check:
    """Overlooked items are taken to score as found ones do, so those show how many a check has covered."""
    votes, size = pool.votes, len(pool.answers)
    rows = np.flatnonzero(pool.population & pool.labelled)
    named = np.bincount(votes.rows, votes.answers == sought, size)
    first = pool.answers.copy()
    first[votes.rows[::-1]] = votes.answers[::-1]
    hits, counts, unsettled = pool.answers == sought, votes.counts(size), second_opinions.unsettled(pool)
    disputed = np.flatnonzero(unsettled & (named > 0) & (named < counts))
    unchecked = unsettled & (named == 0) & (counts == 1)
    missed, doubtful = 0.0, rows[:0]
    if unchecked.any() and hits[rows].any():
        scores = _out_of_fold(pool, search, rows, hits[rows])
        rejected = (first[rows] != sought) | ~hits[rows]
        order = np.argsort(-scores[rejected], kind="stable")
        line = rows[rejected][order]
        places = np.searchsorted(-scores[rejected][order], -scores[~rejected])
        beside = (places[:, None] + NEIGHBOURS).clip(0, len(line) - 1)
        # How many finds score like each rejection.
        finds = np.bincount(beside.ravel(), minlength=len(line)) / len(NEIGHBOURS)
        recovered, waiting = int(hits[line].sum()), unchecked[line]
        left = np.append(finds[waiting][::-1].cumsum()[::-1], 0)
        odds = left / (finds.sum() - left + PRIOR_FINDS)
        expected = (recovered + math.sqrt(recovered) + PRIOR_MISSES) * odds
        # Even at a known rate, the count of those still overlooked varies as a Poisson variable does.
        most = expected + DEVIATIONS * np.sqrt(recovered * odds)
        enough = (expected < max(0.5, SHARE_OF_ALLOWANCE * allowed)) & (most < max(0.5, allowed / 2))
        missed, doubtful = float(most[0]), line[waiting][: int(enough.argmax())]
    wanted = np.append(doubtful, disputed)
    reason = "Asked again, in case an item of the sought class was overlooked."
    free = wanted[~pool.in_progress[wanted]][: pool.batch_size]
    return Check(missed, len(wanted), second_opinions.ask_anyone(pool, free, reason))


def _out_of_fold(pool: GoalInput, search: Search, rows: Rows, hits: Mask) -> Numbers:
    """A machine that had learned a rejection would explain it away."""
    keys = random_keys(pool.seed, "order", len(pool.answers))[pool.copies[rows]]
    scores, folds = keys * 1e-6, (keys * FOLDS).astype(np.int64)
    for fold in np.unique(folds):
        own = folds == fold
        if hits[~own].any() and not hits[~own].all():
            found = relevance(search.views, rows[~own], hits[~own], None, rows[own])
            scores[own] += 0 if found is None else found
    return scores
