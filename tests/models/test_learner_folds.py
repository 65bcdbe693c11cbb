"""Weights, groups and out-of-fold predictions, and what one fit may leave for the next."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from nextpick_engine.errors import SelectionError
from nextpick_engine.models.cross_validation import Targets
from nextpick_engine.models.learner import kernel, linear, sample, teacher, views
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.training import fit
from nextpick_engine.monitor import Monitor
from tests.engine.samples import blobs

TASKS = ["classification", "multilabel", "regression"]


def encoded(classes, task):
    return {"classification": classes, "multilabel": classes[:, None] == [0, 1], "regression": 1.0 * classes}[
        task
    ]


def share_right(predictions, classes):
    return np.mean((predictions[:, -1] > 0.5) == classes)


@pytest.mark.parametrize("teachers_limit", [100, 2500])
@pytest.mark.parametrize("task", TASKS)
def test_copies_do_not_give_their_labels_away(task, teachers_limit, monkeypatch):
    monkeypatch.setattr(teacher, "MOST_LABELS", teachers_limit)
    rng, rows = np.random.default_rng(0), np.arange(240)
    points, coins = rng.normal(size=(80, 30)).astype("f4")[rows % 80], rng.integers(2, size=80)[rows % 80]
    data = TrainingSet(points, rows, rows, encoded(coins, task), task, 2, tabular=True)
    leaky, grouped = (fit(replace(data, groups=groups)).out_of_fold for groups in (None, rows % 80))
    assert sorted(grouped.rows) == rows.tolist()
    assert share_right(grouped.predictions, coins[grouped.rows]) < 0.65
    assert share_right(leaky.predictions, coins[leaky.rows]) > 0.72


@pytest.mark.parametrize("tabular", [False, True])
@pytest.mark.parametrize("task", TASKS)
def test_labels_of_little_weight_give_way_even_as_a_majority(task, tabular):
    points, classes = blobs(300, classes=2)
    rows = np.arange(100)
    wrong = rows >= 40
    data = TrainingSet(
        points, np.arange(200), rows, encoded(classes[rows] ^ wrong, task), task, 2, tabular=tabular
    )
    weighted = fit(replace(data, weights=np.where(wrong, rows % 3 / 40, 1)))
    assert share_right(weighted.predict(points[200:]), classes[200:]) > 0.97
    assert share_right(fit(data).predict(points[200:]), classes[200:]) < 0.7


@pytest.mark.parametrize("weights", [[1, 1, -0.1], [1, 1, 2], [1, 1, np.nan], [1, 1]])
def test_bad_weights_are_refused(weights):
    points, classes = blobs(3)
    with pytest.raises(SelectionError, match="weight"):
        fit(TrainingSet(points, np.arange(3), np.arange(3), classes, weights=np.array(weights)))


@pytest.mark.parametrize("method", ["kernel", "linear"])
def test_leaving_a_group_out_in_closed_form_equals_fitting_without_it(method, monkeypatch):
    monkeypatch.setattr(linear, "RIDGES", (0.1,))
    rng = np.random.default_rng(0)
    points, values, weights = (
        torch.tensor(rng.uniform(0.2, 1, shape)).float() for shape in ((20, 4), (20, 1), 20)
    )

    def solve(targets):
        if method == "linear":
            return linear.linear(points, targets, "identity", Monitor())
        return kernel.kernel_ridge(points, torch.arange(len(targets)), targets, Monitor(), fixed=(1, 0.1))

    targets = Targets(values, weights, np.minimum(np.arange(20), 17))
    np.testing.assert_allclose(solve(targets)[1][17:], solve(targets.first(17))[0][17:], atol=1e-4)


@pytest.mark.parametrize("items", [400, 3300], ids=["whole pool", "sample"])
def test_more_labels_reuse_the_graph_and_give_the_model_that_a_fresh_fit_gives(items, monkeypatch):
    built, build = [], views._graph
    monkeypatch.setattr(views, "_graph", lambda *given: built.append(1) or build(*given))
    monkeypatch.setattr(views, "_graphs", {})
    monkeypatch.setattr(sample, "MOST_ITEMS", 10)
    points, classes = blobs(items)

    def predicted(vectors, count, seed):
        data = TrainingSet(vectors, np.arange(items), np.arange(count), classes[:count])
        return fit(data, seed=seed).predict(vectors)

    predicted(points, 20, 0)
    reused = predicted(points, 60, 1)
    assert len(built) == 1
    assert np.mean(reused.argmax(1) == classes) > 0.98
    views._graphs.clear()
    assert np.array_equal(predicted(points, 60, 1), reused)
    predicted(points[::-1].copy(), 60, 1)
    assert len(built) == 3
