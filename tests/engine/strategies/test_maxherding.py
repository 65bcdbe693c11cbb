import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from skactiveml.pool import MaxHerding
from sklearn.preprocessing import normalize

from nextpick_engine.select import select
from tests.engine.coverage_pools import peer_labels, picked, plain_greedy, pool_of

POINTS = np.random.default_rng(0).normal(0.3, 1, (400, 6)).astype("f4")


@pytest.mark.parametrize(("labelled", "bandwidth"), [([], 1.0), (range(10), 1.0), (range(10), 0.5)])
def test_maxherding_picks_what_scikit_activeml_picks(labelled, bandwidth):
    peer = MaxHerding(metric_dict={"gamma": bandwidth**-2}, random_state=0)
    expected = peer.query(POINTS, peer_labels(400, labelled), batch_size=15)
    assert picked(pool_of(POINTS, labelled), "maxherding", 15, bandwidth=bandwidth) == expected.tolist()


def test_uherding_follows_its_definition():
    probabilities = np.random.default_rng(1).dirichlet([1, 1, 1], 400).astype("f4")
    ordered, unit = np.sort(probabilities[6:]), normalize(POINTS)
    kernel = np.exp(-cdist(unit, unit[6:], "sqeuclidean") / pdist(unit[:6]).min() ** 2)
    expected = plain_greedy(kernel[6:], kernel[:6].max(0), 1 - ordered[:, -1] + ordered[:, -2], 15)
    pool = pool_of(POINTS, range(6), probabilities=probabilities, class_count=3)
    assert picked(pool, "uherding", 15) == [6 + position for position in expected]


def test_uherding_without_labels_is_maxherding():
    assert picked(pool_of(POINTS), "uherding", 10) == picked(pool_of(POINTS), "maxherding", 10)


@pytest.mark.parametrize("offset", [0, 0.01])
def test_labelled_copies_do_not_collapse_the_kernel(offset):
    points = POINTS.copy()
    points[1] = points[0] + offset
    assert select(pool_of(points, range(10)), "uherding", 1).diagnostics["bandwidth"] > 0.05


def test_a_sample_is_reported():
    pool = pool_of(np.tile(POINTS, (2, 1)))
    ranking = select(pool, "maxherding", 1, params={"candidates": 600, "targets": 500})
    assert ranking.diagnostics["sample"] == {
        "candidates": {"used": 600, "of": 800},
        "items to cover": {"used": 500, "of": 800},
    }
