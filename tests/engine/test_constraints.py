from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from nextpick_engine.monitor import Monitor
from tests.engine.samples import make_pool, rows_of, run


class Impatient(Monitor):
    ticks = 0

    def tick(self, fraction=None):
        self.ticks += 1
        assert self.ticks < 20_000, "The selection does not end."


@pytest.mark.parametrize("name", ["auto", "random", "kcenter-greedy", "kmeans-pp"])
@pytest.mark.parametrize("step", [1, 0.1])
def test_items_at_exactly_min_distance_are_far_enough(name, step):
    grid = np.array([*product(range(3), repeat=3)])
    for seed in range(5):
        places = np.random.default_rng(seed).integers(len(grid), size=200)
        pool = make_pool(grid[places] * step, labelled=6)
        rows = rows_of(run(pool, name, 100, {"min_distance": step}, monitor=Impatient()))
        assert sorted(places[rows]) == sorted(set(places) - set(places[:6]))


@pytest.mark.parametrize("name", ["random", "kcenter-greedy"])
@pytest.mark.parametrize("apart", [1e4, 1e7])
def test_min_distance_holds_where_it_is_tiny_beside_the_pools_spread(name, apart):
    points = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
    points[::2, 0] += apart
    rows = rows_of(run(make_pool(points, labelled=10), name, 300, {"min_distance": 0.7}))
    covered = [*range(10), *rows]
    distances = cdist(points, points[covered])
    assert distances.min(1).max() < 0.7
    assert np.sort(distances[rows])[:, 1].min() >= 0.7
