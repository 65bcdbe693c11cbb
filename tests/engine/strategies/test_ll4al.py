import numpy as np
import torch

from nextpick_engine.select import select
from nextpick_engine.strategies.ll4al import ranking_loss
from tests.engine.coverage_pools import blobs, picked, pool_of


def test_the_ranking_loss_is_a_hinge_with_margin_one():
    # The first pair is in order by 2, the second out of order by 0.5.
    assert ranking_loss(torch.tensor([3.0, 1.0, 1.0, 0.5]), torch.tensor([9.0, 0.0, 1.0, 4.0])) == 0.75


def test_it_picks_where_the_head_cannot_fit_the_labels():
    points, clusters = blobs([100, 100, 100])
    classes = np.where(clusters == 2, np.arange(300) % 2, clusters)
    assert set(clusters[picked(pool_of(points, range(0, 300, 3), classes), "ll4al", 20)]) == {2}


def test_with_one_class_it_says_that_it_picked_at_random():
    assert "ll4al fell back to random" in select(pool_of(blobs([20])[0], [0, 1]), "ll4al", 3).warnings[0]
