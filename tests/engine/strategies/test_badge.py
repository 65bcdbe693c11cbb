import numpy as np
import pytest

from nextpick_engine.select import select
from tests.engine.samples import LargestTensor, blobs, make_pool, random_probabilities, rows_of


def test_it_is_kmeans_pp_on_the_gradients_built_in_full():
    points, p = blobs(400)[0], random_probabilities(400)
    gradients = ((p - np.eye(3)[p.argmax(1)])[:, :, None] * points[:, None]).reshape(400, -1)
    ranking = select(make_pool(points, probabilities=p), "badge", 30)
    rows = rows_of(ranking)
    assert rows[0] == np.linalg.norm(gradients, axis=1).argmax()
    expected = [np.linalg.norm(gradients[rows[:n]] - gradients[rows[n]], axis=1).min() for n in range(1, 30)]
    assert [pick.score for pick in ranking.picks[1:]] == pytest.approx(expected, rel=1e-3)


def test_100_classes_and_768_dimensions_build_no_gradient_matrix():
    points = np.random.default_rng(0).standard_normal((20_000, 768), np.float32)
    pool = make_pool(points, probabilities=random_probabilities(20_000, 100), class_count=100)
    with LargestTensor() as largest:
        assert len(select(pool, "badge", 100).picks) == 100
    assert largest.values < points.size
