import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from nextpick_engine.monitor import Monitor
from nextpick_engine.picking.swaps import swap_picks
from tests.engine.coverage_pools import plain_greedy


def swapped(picks, points, similarity, coverage, weights):
    arrays = (
        torch.tensor(array, dtype=torch.float32) for array in (points, points, similarity, coverage, weights)
    )
    return swap_picks(np.array(picks), *arrays, Monitor()).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_swaps_cover_more_than_greedy_did(seed):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(400, 2)), rng.random(400)
    similarity = 1 / (1 + 4 * cdist(points, points, "sqeuclidean"))
    coverage = similarity[:3].max(0)
    greedy = plain_greedy(similarity, coverage, weights, 12)
    better = swapped(greedy, points, similarity, coverage, weights)
    before, after = (np.maximum(similarity[picks].max(0), coverage) @ weights for picks in (greedy, better))
    assert len(set(better)) == 12
    assert after > before


def test_picks_stay_distinct_among_copies():
    picks = swapped([3, 1, 4], np.zeros((6, 2)), np.ones((6, 6)), np.zeros(6), np.ones(6))
    assert picks == [3, 1, 4]
