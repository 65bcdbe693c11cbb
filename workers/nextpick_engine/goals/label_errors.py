"""The label that each item would be exported with now, and the chance that it is wrong."""

from dataclasses import dataclass

import numpy as np

from nextpick_engine.evaluation.people import as_source
from nextpick_engine.goals import second_opinions
from nextpick_engine.goals.base import GoalInput
from nextpick_engine.labels.assessment import Assessment, assess
from nextpick_engine.labels.sources import Source
from nextpick_engine.labels.votes import WRONG_ANSWERS, Votes
from nextpick_engine.pool import Mask, Numbers, Rows
from nextpick_engine.tasks.base import Answers, Model

LATEST_CHECKS, LEAST_POWER = (40, 200), 0.3


@dataclass(frozen=True)
class ErrorEstimates:
    """`rows` have a guess or an unsettled label, the surest first. The next two are in that order."""

    pool: GoalInput
    """With the labels that the assessment gives."""
    assessment: Assessment
    model: Model | None
    rows: Rows
    answers: Answers
    chances: Numbers

    @property
    def slip_rate(self) -> float:
        return float(self.assessment.fitted.slips.mean())

    def unseen_share(self, allowed: int) -> float:
        """Of the allowance, for errors that the team's reference shares and so no audit can see.

        Those are settled labels that are wrong, and wrong labels that a slip in the audit confirms.
        """
        pool, votes = self.pool, self.pool.votes.independent
        if votes.expert_names:
            return 0
        settled = self.assessment.error_probabilities(pool.answers)[
            pool.population & votes.settled(pool.answers)
        ].sum()
        asked = votes.reliable[votes.annotators]
        rate = self.assessment.fitted.slips[asked].sum() / max(1, asked.sum())
        confirmed = rate / min(WRONG_ANSWERS, pool.task.answer_count - 1)
        return min(0.5, float(settled / max(1, allowed) + confirmed))


def estimate_errors(pool: GoalInput) -> ErrorEstimates:
    """Weighs the learner, the pool's other sources and people's votes."""
    model, sources = None, list(pool.sources)
    if pool.can_learn(pool.training):
        model = pool.train(pool.training)
        sources.insert(0, as_source(pool, model, pool.training, pool.population | pool.labelled))
    elif len(pool.training) and pool.task.has_one_class:
        sources.insert(0, _unanimous(pool))
    assessment = assess(pool.votes, sources, pool.task.answer_count)
    pool = second_opinions.informed(pool, assessment)
    known = np.zeros(len(pool.answers), bool)
    for source in sources:
        known[source.rows] = True
    guessed = known & pool.wanted & ~pool.labelled
    answers, chances = pool.answers.copy(), assessment.error_probabilities(pool.answers)
    unsettled = second_opinions.unsettled(pool)
    chances[unsettled] **= _power_for_shared_errors(pool.votes, chances[unsettled])
    if guessed.any():
        answers[guessed], chances[guessed] = assessment.fitted.prior.guesses(np.flatnonzero(guessed))
    rows = np.flatnonzero(guessed | unsettled)
    rows = rows[np.argsort(chances[rows], kind="stable")]
    return ErrorEstimates(pool, assessment, model, rows, answers[rows], chances[rows])


def overturned(votes: Votes) -> Mask:
    """For each answer of an expert to an item that had one already: whether it differs from the first."""
    _, firsts, items = np.unique(votes.rows, return_index=True, return_inverse=True)
    checks = votes.experts[votes.annotators] & (firsts[items] != np.arange(len(items)))
    return np.asarray((votes.answers != votes.answers[firsts[items]])[checks])


def _power_for_shared_errors(votes: Votes, chances: Numbers) -> float:
    """A model learns the errors that a crowd shares, and then doubts them too little.

    So the next labels in line are taken to be wrong about as often as experts found the last ones.
    """
    window = int(np.clip(len(chances) // 25, *LATEST_CHECKS))
    latest = overturned(votes)[-window:]
    if not latest.any() or not len(chances):
        return 1
    expected = np.sort(chances)[-window:].mean().clip(1e-6, 0.99)
    return float(np.clip(np.log(latest.sum() / (len(latest) + 2)) / np.log(expected), LEAST_POWER, 1))


def _unanimous(pool: GoalInput) -> Source:
    """While all labels name one class, Laplace's rule of succession stands in for a model."""
    rows, chance = np.flatnonzero(pool.embedded), 1 - 1 / (len(pool.training) + 2)
    shape = (len(rows), 1)
    return Source(rows, np.full(shape, pool.answers[pool.training[0]]), np.full(shape, chance), True)
