import torch

from nextpick_engine.select import select
from tests.engine.coverage_pools import blobs, picked, pool_of

POINTS, CLASSES = blobs([100, 100, 100])


def test_it_picks_from_the_cluster_that_has_no_labels():
    pool = pool_of(POINTS, [*range(30), *range(200, 230)])
    assert set(CLASSES[picked(pool, "vaal", 20, steps=100)]) == {1}


def test_it_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    picked(pool_of(POINTS, [0]), "vaal", 1, steps=2)
    assert torch.equal(torch.get_rng_state(), before)


def test_without_labels_it_says_that_it_picked_at_random():
    assert "vaal fell back to random" in select(pool_of(POINTS), "vaal", 3).warnings[0]
