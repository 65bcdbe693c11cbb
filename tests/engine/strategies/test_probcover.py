import numpy as np
import pytest
from scipy.spatial.distance import cdist
from skactiveml.pool import ProbCover

from nextpick_engine.select import select
from tests.engine.coverage_pools import blobs, peer_labels, picked, pool_of


@pytest.mark.filterwarnings("ignore:The maximum purity")
def test_each_pick_is_one_of_scikit_activemls_best():
    # Counts tie, and the peer breaks ties at random, so it is asked again after each of our picks.
    points = np.random.default_rng(0).normal(0, 10, (300, 3)).astype("f4")
    labelled = [0, 1, 2]
    for row in picked(pool_of(points, labelled), "probcover", 12, radius=8):
        _, utilities = ProbCover(deltas=[8]).query(points, peer_labels(300, labelled), return_utilities=True)
        assert utilities[0, row] == np.nanmax(utilities)
        labelled.append(row)


def test_the_radius_is_the_largest_that_keeps_the_balls_pure():
    points, classes = blobs([100, 100, 100], spread=0.3)
    radius = select(pool_of(points, classes=classes), "probcover", 1).diagnostics["radius"]
    to_other_class = np.where(classes[:, None] != classes, cdist(points, points), np.inf).min(1)
    assert np.mean(to_other_class > radius * 0.9999) >= 0.95 > np.mean(to_other_class > radius * 1.0001)


@pytest.mark.parametrize("radius", [100, 1e300])
def test_the_radius_shrinks_once_everything_is_covered(radius):
    points, classes = blobs([50, 40, 30, 20])
    ranking = select(pool_of(points), "probcover", 4, params={"radius": radius})
    assert [classes[pick.row] for pick in ranking.picks] == [0, 1, 2, 3]
    assert any("smaller radius" in warning for warning in ranking.warnings)


def test_a_given_radius_is_reported_as_given():
    pool = pool_of(blobs([20])[0] * np.float32(1e-20))
    assert select(pool, "probcover", 1, params={"radius": 1e300}).diagnostics["radius"] == 1e300


@pytest.mark.parametrize("seed", range(5))
def test_without_classes_four_far_blobs_get_a_pick_each(seed):
    points, classes = blobs([20] * 4, seed=seed)
    assert sorted(classes[picked(pool_of(points, class_count=0), "probcover", 4)]) == [0, 1, 2, 3]
