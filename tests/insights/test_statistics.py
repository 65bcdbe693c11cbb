import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.report import Plan, Run, assess, label_in_rounds
from nextpick.schemas.reports import CurvePoint
from nextpick_engine.evaluation import estimates, stopping
from nextpick_engine.evaluation.control import compare, labels_to_reach


@pytest.mark.parametrize(("right", "count"), [(0, 7), (1, 1), (41, 50), (300, 300)])
def test_a_proportion_has_wilsons_interval(right, count):
    found = estimates.proportion(np.arange(count) < right)
    assert (found.low, found.high) == pytest.approx(
        tuple(binomtest(right, count).proportion_ci(method="wilson"))
    )


def test_the_interval_of_a_paired_difference_holds():
    rng = np.random.default_rng(0)
    cells = rng.choice(4, (1000, 80), p=[0.15, 0.1, 0.04, 0.71])
    found = [estimates.difference(row % 2 == 1, row >= 2, np.ones(80)) for row in cells]
    assert 0.93 < np.mean([one.low <= 0.06 <= one.high for one in found]) < 0.98


@pytest.mark.parametrize(
    ("accuracies", "needed"),
    [([0.2, 0.4, 0.6, 0.8], 25), ([0.5, 0.3, 0.4, 0.6], 22.5), ([0.1] * 4, 40), ([0.9] * 4, 10)],
)
def test_labels_to_reach_stays_within_what_was_measured(accuracies, needed):
    assert labels_to_reach([10, 20, 30, 40], np.array(accuracies), 0.5) == pytest.approx(needed)


def test_a_lead_of_two_items_is_no_sure_saving():
    items = np.arange(29)
    marks, control = np.array([items >= 2] * 4), items >= 4
    curve = [CurvePoint(labels=30, accuracy=estimates.proportion(control))]
    found = compare([10, 20, 30, 50], marks, curve, control, np.ones(29), np.random.default_rng(0))
    assert found.verdict == "unclear"
    assert found.labels_saved.low < 0 < found.labels_saved.value


def test_an_unclear_verdict_never_stands_beside_a_sure_saving():
    rng = np.random.default_rng(0)
    for _ in range(30):
        marks, control = rng.random(40) < np.array([[0.8], [0.85], [0.9]]), rng.random(40) < 0.7
        curve = [CurvePoint(labels=28, accuracy=estimates.proportion(control))]
        found = compare([10, 20, 28], marks, curve, control, np.ones(40), rng)
        assert found.verdict != "unclear" or found.labels_saved.low <= 0


def test_the_gain_follows_a_power_law():
    counts = [300, 500, 750, 1000]
    marks = np.arange(20_000) / 20_000 >= 4 * np.array(counts)[:, None] ** -0.5
    ones = np.ones(marks.shape)
    outlook = stopping.power_law(counts, ones - marks, ones, ones[0], np.random.default_rng(0))
    assert outlook.gain == pytest.approx(4 * (1000**-0.5 - 1100**-0.5), rel=0.02)
    assert outlook.gain_at_most > outlook.gain


@pytest.fixture(scope="module")
def labelled():
    """Forty small classes that one large one hides from random picks."""
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(2000) < 0.5, 0, rng.integers(1, 41, 2000))
    points = (rng.normal(size=(41, 16))[labels] + rng.normal(0, 0.05, (2000, 16))).astype(np.float32)
    return next(
        label_in_rounds(points, labels, Plan(2000, 0.45, 0.15, 400, 1), Run("", "", "kcenter-greedy", 0))
    )


def test_a_strategy_that_beats_random_is_shown_to(labelled):
    _, report = assess(labelled)
    control = report.control
    assert control.verdict == "better"
    assert (
        0
        < control.labels_saved.low
        <= control.labels_saved.value
        <= control.labels_saved.high
        < control.labels
    )
    assert {point.labels for point in control.curve} <= {point.labels for point in report.curve}
