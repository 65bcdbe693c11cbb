import numpy as np
import pytest

from nextpick_engine.errors import SelectionError
from nextpick_engine.pool import Pool
from nextpick_engine.select import select

POINTS = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32)
GOOD = {
    "candidates": np.arange(4, 30),
    "labelled": np.arange(4),
    "labels": np.array([0, 1, 0, 1]),
    "class_count": 2,
    "embeddings": POINTS,
}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"embeddings": POINTS.tolist()}, "NumPy array, not a list"),
        ({"embeddings": POINTS[:, 0]}, r"shape \(items, dimensions\)"),
        ({"embeddings": POINTS.T}, "has 4 rows, but the pool names row 29"),
        ({"embeddings": POINTS.astype(str)}, "must hold numbers"),
        ({"probabilities": np.full(30, 0.5)}, r"shape \(items, classes\)"),
        ({"labels": ["cat", "dog", "cat", "dog"]}, "indexes from 0"),
        ({"labels": np.zeros(30, int)}, "each of 4 labelled rows"),
        ({"candidates": np.arange(30) >= 4}, "flatnonzero"),
        ({"candidates": [-1, 5]}, "from 0"),
    ],
)
def test_a_pool_that_does_not_fit_together_is_refused_with_the_cause(change, cause):
    with pytest.raises(SelectionError, match=cause):
        select(Pool(**GOOD | change), "margin", 3)


def test_rows_and_labels_may_be_lists():
    lists = {name: GOOD[name].tolist() for name in ("candidates", "labelled", "labels")}
    assert select(Pool(**GOOD | lists), "auto", 3).picks == select(Pool(**GOOD), "auto", 3).picks
