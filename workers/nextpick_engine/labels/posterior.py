"""Dawid and Skene's model (1979), with the machines' joint guess as each item's prior.

An annotator slips at a rate of their own, mostly to answers that the prior finds plausible. Where they keep
giving one answer for another, their own confusions take over. All of it is fitted by EM.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextpick_engine.labels.sources import Candidates, Prior, Source, codes
from nextpick_engine.labels.votes import USUAL_ERROR, Votes
from nextpick_engine.pool import Mask, Numbers, Rows

MOST_VOTED = 4
"""Distinct answers to one item that can be its label."""
WILD_SLIPS = 0.15
"""The share of slips that go to any answer alike, until slips show another."""
PRIOR_VOTES = 10
"""`USUAL_ERROR` weighs as much as so many votes, and `WILD_SLIPS` as so many slips."""
CONFUSION_VOTES = 30
"""With so many votes on one class, an annotator's own confusions weigh as much as their error rate."""
COINCIDENCE = 0.07
"""Like slips are a habit only beyond this share of a class's votes, `CONFUSION_VOTES` included.

Otherwise the items that the prior has wrong in one way would bear each other out as someone's slips.
"""
_TOLERANCE = 0.003
_ROUNDS, _FEWEST_ROUNDS, _VOTES_TO_VISIT = 40, 8, 2_000_000


@dataclass(frozen=True)
class Posterior:
    rows: Rows
    """The labelled rows, ascending."""
    items: Rows
    """For each vote, the place of its row in `rows`."""
    candidates: Candidates
    voted: int
    """So many of the first columns hold people's answers."""
    chances: Numbers
    """(items, columns)."""
    slips: Numbers
    """For each vote, the chance that it is wrong."""
    error_rates: Numbers
    prior: Prior


def fit(votes: Votes, sources: Sequence[Source], answer_count: int) -> Posterior:
    """No source may have learned from the label of an item that it speaks of."""
    rows, items = np.unique(votes.rows, return_inverse=True)
    people, said = len(votes.names), codes(votes.answers)
    voted, by_expert = _voted(votes, items, said, len(rows))
    candidates = Candidates.of(sources, rows, answer_count, votes.answers[voted])
    prior, counts = Prior(sources, answer_count, candidates), candidates.counts
    keys = np.pad(codes(candidates.answers), ((0, 0), (0, 1)), constant_values=-1)[items]
    agrees = (keys == said[:, None]) & (counts[items] > 0)
    column = np.where(agrees.any(1), agrees.argmax(1), -1)
    classes = _groups(votes.annotators[:, None], keys)
    pairs = _groups(classes, said[:, None])
    possible = np.where(by_expert[:, None], np.arange(counts.shape[1]) == 0, counts)
    cells = (items[:, None] * counts.shape[1] + np.arange(counts.shape[1])).ravel()
    given = np.bincount(votes.annotators, minlength=people)
    rates, beliefs = np.full(people, USUAL_ERROR), np.zeros(keys.shape)
    chances, slips, wild_share = possible, np.zeros(len(items)), WILD_SLIPS
    for number in range(int(np.clip(_VOTES_TO_VISIT // max(1, len(items)), _FEWEST_ROUNDS, _ROUNDS))):
        before, last = prior(candidates), chances
        roots = np.sqrt(before)
        others = ((roots * counts).sum(1, keepdims=True) - roots).clip(1e-12)
        wild = wild_share / max(1, answer_count - 1)
        targets = wild + (1 - wild_share) * (roots[items, column][:, None] / others[items]).clip(max=1)
        rate = rates[votes.annotators, None]
        usual = np.where(agrees, 1 - rate, rate * targets)
        alike, total = _of_others(pairs, beliefs) * ~agrees, _of_others(classes, beliefs) + CONFUSION_VOTES
        repeats = (alike - COINCIDENCE * total).clip(0)
        habitual = _of_others(classes, beliefs * repeats / alike.clip(1e-9))
        likelihoods = (repeats + (total - habitual) * usual) / total
        logs = np.bincount(cells, np.log(likelihoods).ravel(), counts.size).reshape(counts.shape)
        chances = before * possible * np.exp((logs - logs.max(1, keepdims=True)).clip(-200))
        chances /= chances.sum(1, keepdims=True)
        beliefs = chances[items]
        slips = 1 - (beliefs * agrees).sum(1)
        wild_slips = (beliefs * ~agrees * wild / targets).sum()
        wild_share = (wild_slips + PRIOR_VOTES * WILD_SLIPS) / (slips.sum() + PRIOR_VOTES)
        beliefs[:, -1] = 0
        prior.update(before * counts, chances)
        found = (np.bincount(votes.annotators, slips, people) + PRIOR_VOTES * USUAL_ERROR) / (
            given + PRIOR_VOTES
        )
        # EM creeps where most items have one vote, so each step goes half as far again.
        rates = (found * np.sqrt(found / rates)).clip(1e-4, 0.99)
        if number >= _FEWEST_ROUNDS and np.abs(chances - last).max(initial=0) < _TOLERANCE:
            break
    return Posterior(rows, items, candidates, voted.shape[1], chances, slips.clip(0, 1), rates, prior)


def _voted(votes: Votes, items: Rows, said: Rows, size: int) -> tuple[Rows, Mask]:
    """A vote for each distinct answer to each item, and whether an expert gave the first.

    An expert's newest answer comes first, then the commonest. Spare columns repeat the first.
    """
    answers, by_expert = _groups(items, said), votes.decisive
    newest = np.arange(len(items))
    order = np.lexsort([-newest, -np.bincount(answers)[answers], -(1 + newest) * by_expert, items])
    order = order[np.sort(np.unique(answers[order], return_index=True)[1])]
    starts = np.searchsorted(items[order], np.arange(size))
    places = np.arange(len(order)) - starts[items[order]]
    kept = places < MOST_VOTED
    voted = np.repeat(order[starts, None], 1 + places[kept].max(initial=0), axis=1)
    voted[items[order][kept], places[kept]] = order[kept]
    return voted, by_expert[voted[:, 0]]


def _groups(first: Rows, second: Rows) -> Rows:
    """Numbers the distinct pairs. `first` is not negative."""
    distinct, inverse = np.unique(second, return_inverse=True)
    pairs = first * len(distinct) + inverse.reshape(second.shape)
    return np.unique(pairs, return_inverse=True)[1].reshape(pairs.shape)


def _of_others(groups: Rows, beliefs: Numbers) -> Numbers:
    """The sum over each entry's group without the entry, so that no vote vouches for itself."""
    return np.asarray((np.bincount(groups.ravel(), beliefs.ravel())[groups] - beliefs).clip(0))
