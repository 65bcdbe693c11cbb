from collections import Counter

import numpy as np
import pytest
from scipy.stats import kstest

from nextpick_engine.evaluation import sampling

SHARES = {"holdout": 0.1, "control": 0.25}


def test_lots_are_uniform_seeded_and_kept_as_the_pool_grows():
    keys = sampling.random_keys(3, "holdout", 5000)
    assert kstest(keys, "uniform").pvalue > 0.01
    assert np.array_equal(sampling.random_keys(3, "holdout", 9000)[:5000], keys)
    for other in (
        sampling.random_keys(4, "holdout", 5000),
        sampling.random_keys(3, "control", 5000),
    ):
        assert abs(np.corrcoef(keys, other)[0, 1]) < 0.05


@pytest.mark.parametrize("labelled_of_each", [1, 3, 7, 50])
def test_the_shares_hold_wherever_rankings_are_cut(labelled_of_each):
    served = Counter()
    for _ in range(60):
        served.update(sampling.plan(SHARES, served, 100)[:labelled_of_each])
        for arm, share in SHARES.items():
            assert served[arm] == pytest.approx(share * served.total(), abs=1.5)


def test_an_arm_that_is_behind_catches_up_at_twice_its_share():
    assert Counter(sampling.plan(SHARES, {"active": 5000}, 100)) == {
        "holdout": 20,
        "control": 50,
        "active": 30,
    }


def test_the_reserve_fills_a_ranking_only_when_nothing_else_is_left():
    places, lines = ["active", "control", "active", "active"], {"holdout": [8, 9], "control": [1]}
    assert sampling.interleave(places, [1], lines, exhausted=False) == {1: "active"}
    assert sampling.interleave(places, [1], lines, exhausted=True) == {
        1: "active",
        8: "holdout",
        9: "holdout",
    }


def test_the_control_takes_over_the_labels_that_the_strategy_got_to_first():
    labelled, drawn = np.array([[1, 1, 1, 0, 1], [1, 0, 1, 1, 0]], bool)
    assert sampling.control_sample(np.arange(5) / 5, np.ones(5, bool), labelled, drawn).tolist() == [
        0,
        1,
        2,
    ]
