from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.report import Plan, Run, label_in_rounds
from nextpick.schemas.reports import CurvePoint
from nextpick_engine.monitor import Monitor
from nextpick_worker.jobs.reports import intervals, stopping
from nextpick_worker.jobs.reports.assessment import assess
from nextpick_worker.jobs.reports.control import compare, labels_to_reach


@pytest.mark.parametrize(("right", "count"), [(0, 7), (1, 1), (41, 50), (300, 300)])
def test_a_proportion_has_wilsons_interval(right, count):
    found = intervals.proportion(np.arange(count) < right)
    assert (found.low, found.high) == pytest.approx(
        tuple(binomtest(right, count).proportion_ci(method="wilson"))
    )


def test_the_interval_of_a_paired_difference_holds():
    rng = np.random.default_rng(0)
    cells = rng.choice(4, (1000, 80), p=[0.15, 0.1, 0.04, 0.71])
    found = [intervals.difference(row % 2 == 1, row >= 2) for row in cells]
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
    curve = [CurvePoint(labels=30, accuracy=intervals.proportion(control))]
    found = compare([10, 20, 30, 50], marks, curve, control, np.random.default_rng(0))
    assert found.verdict == "unclear"
    assert found.labels_saved.low < 0 < found.labels_saved.value


def test_an_unclear_verdict_never_stands_beside_a_sure_saving():
    rng = np.random.default_rng(0)
    for _ in range(30):
        marks, control = rng.random(40) < np.array([[0.8], [0.85], [0.9]]), rng.random(40) < 0.7
        curve = [CurvePoint(labels=28, accuracy=intervals.proportion(control))]
        found = compare([10, 20, 28], marks, curve, control, rng)
        assert found.verdict != "unclear" or found.labels_saved.low <= 0


def test_the_gain_follows_a_power_law():
    counts = [300, 500, 750, 1000]
    marks = np.arange(20_000) / 20_000 >= 4 * np.array(counts)[:, None] ** -0.5
    gain = stopping.expected_gain(counts, marks, np.random.default_rng(0))
    assert gain.expected == pytest.approx(4 * (1000**-0.5 - 1100**-0.5), rel=0.02)
    assert gain.at_most > gain.expected


SETTLED = stopping.Signs(2000, 10, 5000, [], 0.99, 0.99, stopping.Gain(0.001, 0.002), holdout_lags=False)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({}, "stop"),
        ({"labels": 150}, "too_early"),
        ({"labels": 150, "unlabelled": 0}, "stop"),
        ({"class_count": 1000}, "too_early"),
        ({"unseen_classes": ["rare"]}, "continue"),
        ({"coverage": 0.8}, "continue"),
        ({"stability": 0.9}, "continue"),
        ({"gain": stopping.Gain(0.004, 0.006)}, "continue"),
        ({"gain": stopping.Gain(0.001, 0.006)}, "too_early"),
        ({"gain": None}, "too_early"),
        ({"gain": None, "stability": 0.999}, "stop"),
        ({"holdout_lags": True}, "too_early"),
        ({"holdout_lags": True, "gain": None, "stability": 0.999}, "too_early"),
        ({"class_count": 1}, "continue"),
        ({"unfinished": 1}, "continue"),
        ({"other_work": "A goal is open."}, "continue"),
        ({"rare_classes": [stopping.RareClass("rare", 80, 1)]}, "continue"),
        ({"rare_classes": [stopping.RareClass("rare", 80, 0)]}, "stop"),
    ],
)
def test_stopping_needs_every_sign(changes, advice):
    assert stopping.advise(replace(SETTLED, **changes))[0] == advice


@pytest.fixture(scope="module")
def evidence():
    """Forty small classes that one large one hides from random picks."""
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(2000) < 0.5, 0, rng.integers(1, 41, 2000))
    points = (rng.normal(size=(41, 16))[labels] + rng.normal(0, 0.05, (2000, 16))).astype(np.float32)
    return next(
        label_in_rounds(points, labels, Plan(2000, 0.45, 0.15, 400, 1), Run("", "", "kcenter-greedy", 0))
    )


def test_a_strategy_that_beats_random_is_shown_to(evidence):
    report = assess(evidence, Monitor())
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
    assert report.stopping.coverage > 0.9


def test_a_part_of_the_pool_without_labels_holds_off_stopping(evidence):
    narrow = evidence.training[evidence.answers[evidence.training] == 0]
    report = assess(replace(evidence, training=narrow, control=np.zeros(2000, bool)), Monitor())
    assert report.stopping.coverage < 0.6
    assert report.control is None
