import numpy as np
import pytest

from nextpick.schemas.goal_settings import FinishGoal
from nextpick_engine.evaluation.people import discounting
from nextpick_engine.labels.assessment import assess
from nextpick_engine.labels.sources import Source
from nextpick_engine.labels.votes import Votes, weigh
from nextpick_tools.simulation.goals import SimulatedPool
from nextpick_tools.simulation.team import Annotator
from tests.goals.test_guarantee import FixedModel

ITEMS, CLASSES = 1500, 4


def votes_of(rows, people, answers, experts=(False, False, False)):
    return Votes(*map(np.array, (rows, people, answers)), list("abc"), np.array(experts), np.full(3, np.nan))


def model_and_truth(rng):
    chances = rng.dirichlet(np.full(CLASSES, 0.05), ITEMS)
    truth = (chances.cumsum(1) < rng.random((ITEMS, 1))).sum(1).clip(max=CLASSES - 1)
    best = np.argsort(-chances, 1)
    return Source(np.arange(ITEMS), best, np.take_along_axis(chances, best, 1), is_learner=True), truth


def test_one_label_an_item_gives_each_error_rate_within_five_points():
    rng = np.random.default_rng(0)
    (model, truth), people, rates = model_and_truth(rng), np.arange(ITEMS) % 3, np.array([0.03, 0.06, 0.2])
    slipped = rng.random(ITEMS) < rates[people]
    answers = (truth + slipped * rng.integers(1, CLASSES, ITEMS)) % CLASSES
    found = assess(votes_of(np.arange(ITEMS), people, answers), [model], CLASSES)
    for one, rate in zip(found.reliability, rates, strict=True):
        assert abs(one.error_rate.value - rate) < 0.05
        assert one.error_rate.low < rate < one.error_rate.high
    assert (found.answers == answers).all(), "a model must not overturn a person"
    assert found.confidences[slipped].mean() < 0.5 < 0.9 < found.confidences[~slipped].mean()


def test_a_class_that_someone_always_confuses_is_named():
    (model, truth), people = model_and_truth(np.random.default_rng(1)), np.arange(ITEMS) % 3
    answers = np.where((people == 2) & (truth == 0), 1, truth)
    first = assess(votes_of(np.arange(ITEMS), people, answers), [model], CLASSES).reliability[2].confusions[0]
    assert (first.said, first.meant) == (1, 0)
    assert (truth[first.rows] == 0).all()


def test_a_faultless_team_is_not_blamed_for_what_the_learner_has_wrong():
    """It is wrong as often as it claims, and each of its answers is mistaken for the same few classes."""
    rng, classes, rows = np.random.default_rng(0), 26, np.arange(ITEMS)
    rivals = rng.dirichlet(np.full(classes, 0.2), classes)
    guesses, sure = rng.integers(classes, size=ITEMS), rng.uniform(0.4, 1, ITEMS)
    truth = np.where(rng.random(ITEMS) < sure, guesses, [rng.choice(classes, p=rivals[g]) for g in guesses])
    model = Source(rows, guesses[:, None], sure[:, None], is_learner=True)
    found = assess(votes_of(rows, rows % 3, truth), [model], classes)
    assert found.fitted.error_rates.max() < 0.05
    assert (found.confidences < 0.5).sum() < 0.005 * ITEMS


def test_labels_that_nothing_checks_give_no_estimate():
    found = assess(votes_of(np.arange(90), np.arange(90) % 3, np.arange(90) % 4), [], CLASSES)
    assert [one.error_rate for one in found.reliability] == [None] * 3


def test_the_model_breaks_a_tie_and_an_expert_overrules_both():
    model = Source(np.arange(1), np.array([[0]]), np.full((1, 1), 0.9), is_learner=True)
    assert assess(votes_of([0, 0], [0, 1], [0, 1]), [model], CLASSES).answers == [0]
    votes = votes_of([0, 0, 0], [2, 0, 1], [1, 0, 0], experts=(False, False, True))
    assert assess(votes, [model], CLASSES).answers == [1]


def test_one_reliable_vote_outweighs_two_of_spammers():
    assert weigh(["x", "y", "y"], [0.02, 0.6, 0.6], [False] * 3)[0] == "x"


@pytest.mark.parametrize(("team", "fits"), [([0], 1), ([0, 0, 0], 1), ([0, 0, 0.4], 2)])
def test_training_discounts_only_someone_who_is_known_to_slip(team, fits):
    """The model is sure of itself, and wrong on a tenth of the items."""
    rng, rows, given = np.random.default_rng(0), np.arange(ITEMS), []
    truth = rng.integers(CLASSES, size=ITEMS)
    model = FixedModel((truth + (rng.random(ITEMS) < 0.1)) % CLASSES, 0.02 * rng.random(ITEMS))
    goal, vectors, annotators = FinishGoal(kind="finish"), np.zeros((ITEMS, 1)), list(map(Annotator, team))
    pool = SimulatedPool(goal, vectors, truth, list("wxyz"), 10, 0, annotators=annotators, order=list(rows))
    discounting(pool.state(), rows, lambda weights: given.append(weights) or model)
    assert len(given) == fits
    if fits == 2:
        assert given[1][pool.team.labels != truth].mean() < 0.5
        assert given[1][pool.team.votes.annotators < 2].min() == 1
