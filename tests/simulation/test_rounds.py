from dataclasses import replace

import numpy as np
import pytest

from nextpick_tools.simulation.errors import SimulationError
from nextpick_tools.simulation.linear import Linear
from nextpick_tools.simulation.networks import Mlp
from nextpick_tools.simulation.rounds import Plan, Trial
from tests.simulation.samples import digit_dataset


def test_steps_report_distinct_rows_with_their_true_classes():
    data = digit_dataset()
    plan = Plan(batch_size=15, rounds=3, pool_size=45, label_noise=0.5)
    steps = list(Trial(data, Linear(), plan, seed=0).run("coreset"))

    assert [step.labels for step in steps] == [15, 30, 45]
    assert len({row for step in steps for row in step.rows}) == 45
    for step in steps:
        assert step.histogram == np.bincount(data.labels[step.rows], minlength=10).tolist()
        assert step.select_seconds > 0


def test_accuracy_is_that_of_a_model_trained_on_the_picks_alone():
    data = digit_dataset()
    first, second = Trial(data, Linear(), Plan(20, 2), seed=0).run("random")
    rows = first.rows + second.rows
    predicted = Linear().fit(data.inputs[rows], data.labels[rows], 10, 0).classify(data.test_inputs)
    assert second.accuracy == pytest.approx(100 * (predicted == data.test_labels).mean(), abs=0.3)


def test_strategies_share_the_start_and_do_not_affect_each_other():
    def trial(seed):
        return Trial(digit_dataset(), Mlp(epochs=2), Plan(10, 2, initial=20), seed)

    shared = trial(0)
    random, margin = list(shared.run("random")), list(shared.run("margin"))

    assert random[0] == margin[0]
    assert random[0].select_seconds is None
    assert [(s.rows, s.accuracy) for s in trial(0).run("margin")] == [(s.rows, s.accuracy) for s in margin]
    assert next(trial(1).run("margin")).rows != margin[0].rows


def test_the_strategy_sees_the_latest_networks_probabilities():
    data, models = digit_dataset(), []

    class Recording(Mlp):
        def fit(self, *arguments):
            models.append(super().fit(*arguments))
            return models[-1]

    initial, first, second = Trial(data, Recording(), Plan(5, 2, initial=30), seed=0).run("margin")
    top = np.sort(models[1].view(data.inputs).probabilities, axis=1)
    margins = top[:, -1] - top[:, -2]
    margins[initial.rows + first.rows] = np.inf
    assert set(second.rows) == set(np.argsort(margins)[:5])


def test_wrong_labels_and_rare_classes_reach_the_learner():
    def last_step(plan):
        return list(Trial(digit_dataset(), Linear(), plan, seed=0).run("random"))[-1]

    plan = Plan(batch_size=200, rounds=1)
    assert last_step(replace(plan, label_noise=0.6)).accuracy < last_step(plan).accuracy - 20
    assert sum(sorted(last_step(replace(plan, imbalance="step")).histogram)[:5]) < 35


def test_a_plan_that_outgrows_the_pool_is_refused_before_training():
    with pytest.raises(SimulationError, match="need 105 items, but the pool has 100"):
        Trial(digit_dataset(), Linear(), Plan(10, 10, initial=5, pool_size=100), seed=0)


def test_a_short_batch_stops_the_run():
    with pytest.raises(SimulationError, match="picked 1 of 10 items in round 1"):
        list(Trial(digit_dataset(), Linear(), Plan(10, 2), seed=0).run("random", {"min_distance": 100}))
