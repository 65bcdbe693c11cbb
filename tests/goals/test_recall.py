import numpy as np
import pytest
from scipy import stats

from nextpick_engine.evaluation import recall


def reading(*runs):
    return np.concatenate([np.full(length, at % 2 == 0) for at, length in enumerate(runs)])


@pytest.mark.parametrize("misses", [100, 400, 800])
def test_without_bias_the_bound_is_the_hypergeometric_one(misses):
    hits, unread = reading(30, misses), 1000 - misses
    exact = max(left for left in range(unread) if stats.hypergeom.cdf(0, 1000, left, misses) >= 0.05)
    assert recall.bound_by_ranking(hits, unread, bias=1) == pytest.approx(exact, abs=1)


def test_a_late_hit_raises_the_bound_and_no_reading_rules_out_nothing():
    assert recall.bound_by_ranking(reading(30, 300, 3), 700) > recall.bound_by_ranking(reading(33, 300), 700)
    assert recall.bound_by_ranking(reading(30), 700) == recall.bound_by_ranking(reading(0), 700) == 700


@pytest.mark.parametrize("count", [3, 12])
def test_the_samples_bound_holds_when_looked_at_after_every_draw(count):
    rng, items, wrong, last = np.random.default_rng(count), 120, 0, []
    for _ in range(200):
        found = np.cumsum(rng.permutation(items) < count)
        # The bound is lowest just before a hit.
        looks = np.flatnonzero(np.diff(found)) + 1
        wrong += any(recall.bound_by_sample(n, found[n - 1], items, 1) < count for n in looks)
        last.append(recall.bound_by_sample(90, found[89], items, 1))
    assert wrong <= 15
    assert np.median(last) <= 3 * count
    assert recall.bound_by_sample(items, count, items, 1) == count


def test_the_estimate_follows_the_number_left():
    rng, errors = np.random.default_rng(0), []
    for _ in range(20):
        places = stats.logistic.cdf(rng.logistic(-3, 1, 200))
        hits = np.argsort(np.append(places, rng.random(5000))) < 200
        low, median = recall.estimate(hits[:1000], 4200)
        assert low <= median
        errors.append(median / hits[1000:].sum())
    assert 0.7 < np.median(errors) < 1.4
