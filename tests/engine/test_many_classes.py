"""The head with more classes than gradient steps can afford."""

import numpy as np
import pytest

from nextpick_engine.models import softmax
from tests.engine.samples import head_probabilities


@pytest.mark.parametrize("each", [1, 4])
def test_it_takes_no_steps_and_is_as_right_as_the_nearest_mean_and_calibrated(each, monkeypatch):
    monkeypatch.delattr(softmax, "solve")
    rng, count = np.random.default_rng(0), softmax.MANY_CLASSES + 100
    labels = np.arange(count * (each + 2)) % count
    noise = rng.normal(size=(len(labels), 32)) * np.geomspace(0.3, 1.5, 32)
    points = (rng.normal(size=(count, 32))[labels] + noise).astype(np.float32)
    known, rest = np.split(np.arange(len(labels)), [count * each])
    found = head_probabilities(points, labels, known, rest, count + 1)
    means = points[known].reshape(each, count, -1).mean(0)
    nearest = (points[rest] @ means.T - (means**2).sum(1) / 2).argmax(1)
    right = (found.argmax(1) == labels[rest]).mean()
    assert right > (nearest == labels[rest]).mean() - 0.02
    assert found[:, -1].max() < 1e-3
    if each > 1:
        assert found.max(1).mean() == pytest.approx(right, abs=0.05)
