import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from nextpick_engine.models import softmax
from nextpick_engine.monitor import Monitor
from tests.engine.samples import blobs, head_probabilities


def test_it_reaches_scikit_learns_solution():
    points, labels = blobs(300, classes=4, apart=0.5)
    points = (points - points.mean(0)) / np.sqrt(points.var(0).sum())
    fitted = softmax.SoftmaxHead.fit(torch.tensor(points), labels, 4, np.random.default_rng(0), Monitor())
    ours = (fitted.logits(torch.tensor(points)) * fitted.temperature).softmax(1).numpy()
    reference = LogisticRegression(C=1 / softmax.PENALTY, tol=1e-8).fit(points, labels)
    assert ours == pytest.approx(reference.predict_proba(points), abs=0.02)


def test_confidence_matches_accuracy_where_an_uncalibrated_fit_is_overconfident():
    points, labels = blobs(2400, width=100, classes=4, apart=0.15)
    probabilities = head_probabilities(points, labels, np.arange(400), np.arange(400, 2400), 4)
    accuracy = np.mean(probabilities.argmax(1) == labels[400:])
    assert probabilities.max(1).mean() == pytest.approx(accuracy, abs=0.07)
    plain = LogisticRegression(C=1).fit(points[:400], labels[:400]).predict_proba(points[400:])
    assert plain.max(1).mean() > accuracy + 0.15


@pytest.mark.parametrize("seen", [[1], [0, 2], [0, 1, 2]])
def test_every_declared_class_has_a_column_and_only_seen_ones_are_predicted(seen):
    points, labels = blobs()
    rows = np.flatnonzero(np.isin(labels, seen))
    probabilities = head_probabilities(points, labels, rows[:9], rows, 3)
    assert probabilities.shape == (len(rows), 3)
    assert probabilities.sum(1) == pytest.approx(1)
    assert np.array_equal(probabilities.argmax(1), labels[rows])


def test_a_rare_class_survives_when_the_labels_are_sampled(monkeypatch):
    monkeypatch.setattr(softmax, "MOST_LABELS", 2000)
    points, labels = blobs(60_000, apart=10)
    rows = np.flatnonzero((labels < 2) | (np.arange(len(labels)) < 7))
    assert head_probabilities(points, labels, rows, np.array([2, 5]), 3).argmax(1).tolist() == [2, 2]
