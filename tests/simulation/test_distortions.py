import numpy as np
import pytest

from nextpick_tools.simulation.distortions import imbalanced_rows, noisy_labels

LABELS = np.tile(np.arange(4), 1000)


@pytest.mark.parametrize(
    ("shape", "ratio", "sizes"),
    [
        ("none", 0.1, [1000, 1000, 1000, 1000]),
        ("long-tail", 0.125, [1000, 500, 250, 125]),
        ("step", 0.1, [1000, 1000, 100, 100]),
        ("step", 1e-9, [1000, 1000, 1, 1]),
    ],
)
def test_class_sizes(shape, ratio, sizes):
    rows = imbalanced_rows(LABELS, shape, ratio, np.random.default_rng(0))
    assert np.bincount(LABELS[np.unique(rows)]).tolist() == sizes


def test_an_imbalance_deepens_the_one_already_there():
    labels = np.repeat([0, 1], [100, 1000])
    rows = imbalanced_rows(labels, "long-tail", 0.1, np.random.default_rng(0))
    assert np.bincount(labels[rows]).tolist() == [10, 1000]


def test_exactly_the_given_share_of_labels_is_wrong():
    noisy = noisy_labels(LABELS, 4, 0.1, np.random.default_rng(0))
    assert (noisy != LABELS).sum() == 400
    assert set(noisy[LABELS == 3]) == {0, 1, 2, 3}
