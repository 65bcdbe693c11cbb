"""Offers labelled items again, blind, and mixes them into the queue."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from nextpick_engine.goals.base import GoalInput, Offer
from nextpick_engine.labels.assessment import Assessment
from nextpick_engine.pool import Mask, Rows

T = TypeVar("T")
_WORTH_IT = "A second opinion on it is worth more than a new label."


def informed(pool: GoalInput, assessment: Assessment) -> GoalInput:
    """The pool as it will be once the assessment is stored."""
    answers, votes = pool.answers.copy(), replace(pool.votes, error_rates=assessment.error_rates)
    answers[assessment.rows] = assessment.answers
    return replace(pool, answers=answers, load_votes=lambda: votes)


def unsettled(pool: GoalInput, guessed: Mask | None = None) -> Mask:
    """Has its labels, and could do with one more. Nobody is asked again about an item that was skipped."""
    return pool.population & pool.complete & ~pool.declined & ~pool.votes.settled(pool.answers, guessed)


def ask(pool: GoalInput, row: int, reason: str, sample: str | None = None) -> Offer:
    """For an answer that counts towards the reference."""
    votes = pool.votes
    again, experts_only = bool(pool.complete[row]), bool(votes.expert_names)
    return Offer(row, reason, sample, again=again, prefer=votes.preferred, experts_only=experts_only)


def ask_anyone(pool: GoalInput, rows: Rows, reason: str = _WORTH_IT) -> list[Offer]:
    """Any answer helps with these, so they wait for no expert. The one answered longest ago comes first."""
    newest = np.zeros(len(pool.answers), np.int64)
    newest[pool.votes.rows] = np.arange(len(pool.votes.rows))
    in_order = rows[np.argsort(newest[rows])].tolist()
    return [replace(ask(pool, row, reason), experts_only=False) for row in in_order]


def mixed(new: Sequence[T], again: Sequence[T]) -> list[T]:
    """Evenly, since only the top of a queue may be answered before the next one replaces it."""
    places = [(at / len(new), one) for at, one in enumerate(new)]
    places += [((at + 0.5) / len(again), one) for at, one in enumerate(again)]
    return [one for _, one in sorted(places, key=lambda entry: entry[0])]
