"""The certificate against models that are made to fool it. With `-s`, the counts are printed."""

from dataclasses import dataclass

import numpy as np
import pytest

from nextpick.schemas.goal_settings import FinishGoal
from nextpick_engine.evaluation import certificate
from nextpick_tools.simulation.goals import SimulatedPool

ITEMS, ALLOWED, CLASSES, RUNS_EACH = 1000, 50, 4, 80


@dataclass
class FixedModel:
    """It learns nothing, and claims for each answer the chance of being wrong that it is told to."""

    answers: np.ndarray
    claimed: np.ndarray

    def outputs(self, rows):
        chances = np.repeat(self.claimed[rows, None] / (CLASSES - 1), CLASSES, axis=1)
        chances[np.arange(len(rows)), self.answers[rows]] = 1 - self.claimed[rows]
        return chances

    def out_of_fold(self):
        rows = np.arange(len(self.answers))
        return rows, self.outputs(rows)


def honest(rng):
    chances = 0.7 * rng.random(ITEMS) ** 6
    return chances, rng.random(ITEMS) < chances, None


def useless(rng):
    """It guesses, and is sure of itself."""
    return 0.02 * rng.random(ITEMS), rng.random(ITEMS) < 0.75, None


def overconfident(rng):
    """Only a little worse than allowed, which is the hardest to tell."""
    return 0.02 * rng.random(ITEMS), rng.random(ITEMS) < 0.075, None


def wrong_where_surest(rng):
    """Its errors are among the answers that the audit draws least often."""
    claimed = 0.2 * rng.random(ITEMS) ** 4
    return claimed, (claimed < 0.002) & (rng.random(ITEMS) < 0.22), None


def hard_items_skipped(rng):
    """People skip nine in ten of the items that the model gets wrong, so their labels flatter it."""
    wrong = rng.random(ITEMS) < 0.1
    return 0.02 * rng.random(ITEMS), wrong, wrong & (rng.random(ITEMS) < 0.9)


@pytest.mark.slow
def test_at_most_30_of_400_certificates_are_false_but_confidence_alone_is_not_to_be_trusted():
    misses, trusting_misses, shares = {}, {}, {}
    for number, case in enumerate((honest, useless, overconfident, wrong_where_surest, hard_items_skipped)):
        outcomes = np.array([run(case, 1000 * number + seed) for seed in range(RUNS_EACH)])
        name = case.__name__
        misses[name], trusting_misses[name] = (outcomes[:, :2] > ALLOWED).sum(axis=0).tolist()
        shares[name] = outcomes[:, 2].mean() / ITEMS
        print(f"{name}: {misses[name]} missed, {trusting_misses[name]} by trust; people {shares[name]:.0%}")
    assert sum(misses.values()) <= 30
    # The promise holds for each model, and not only on average. 10 of 80 has a chance under 1%.
    assert max(misses.values()) < 10
    assert sum(trusting_misses.values()) > 30
    # Having people label everything would pass too.
    assert shares["honest"] < 0.5


def run(case, seed):
    """The wrong machine labels, those of trusting the model, and the items that people saw."""
    rng = np.random.default_rng(seed)
    claimed, wrong, hard = case(rng)
    truth = rng.integers(CLASSES, size=ITEMS)
    model = FixedModel((truth + wrong) % CLASSES, claimed)
    pool = SimulatedPool(
        FinishGoal(kind="finish"),
        np.zeros((ITEMS, 1), np.float32),
        truth,
        list("abcd"),
        batch_size=250,
        seed=seed,
        strategy="least-confidence",
        hard=hard,
        learner=lambda rows: model,
        order=list(range(50)),
    )
    verdict = pool.run()
    machine, _ = pool.machine_labels
    assert verdict.finish.certificate.machine_labels == len(machine)
    assert len(machine) + len(pool.order) + pool.skipped.sum() == ITEMS
    surest = 50 + np.argsort(claimed[50:])
    trusted = surest[np.cumsum(claimed[surest]) <= ALLOWED]
    return pool.wrong_labels, wrong[trusted].sum(), ITEMS - len(machine)


@pytest.mark.parametrize("bet", [0.3, 0.7])
def test_looking_after_every_draw_and_at_every_cut_takes_the_risk_and_no_more(bet):
    """The cuts are those with just too many wrong answers, where a false certificate is likeliest."""
    allowed, risk, trials = 400, 0.2, 500
    wrong, cuts = np.arange(2000) % 4 == 0, np.arange(1604, 2001, 4)
    false = 0
    for seed in range(trials):
        test = certificate.Test([(1000, 1), (500, 2), (500, 5)], allowed, risk, bet, seed)
        drawn = test.draws[:200]
        counted = wrong[drawn] & (drawn < cuts[:, None])
        undrawn = cuts[:, None] // 4 - counted.cumsum(axis=1)
        losses = (counted[..., None] * test.losses(drawn)).cumsum(axis=1)
        false += (test.passes(losses, test.times[drawn]) & (undrawn > allowed)).any()
    assert risk / 10 < false / trials <= risk


def test_any_number_of_audits_share_the_risk():
    assert 0.0499 < sum(certificate.risk_of(number, 0.95) for number in range(1, 1000)) < 0.05
