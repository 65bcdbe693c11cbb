"""What the learner gains over a linear model, and the pools that it must survive."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from nextpick_engine.errors import SelectionError
from nextpick_engine.models.learner import sample, teacher
from nextpick_engine.models.learner.inputs import Suggestions, TrainingSet, class_texts
from nextpick_engine.models.learner.training import fit
from nextpick_engine.monitor import Cancelled, Monitor

DIGITS, NUMBERS = load_digits(return_X_y=True)
ORDER = np.random.default_rng(0).permutation(len(DIGITS))
DIGITS, NUMBERS = DIGITS[ORDER].astype(np.float32), NUMBERS[ORDER]
POOL, TEST = np.arange(1000), np.arange(1000, len(DIGITS))


def on_digits(labels, **more):
    return fit(TrainingSet(DIGITS, POOL, POOL[:labels], NUMBERS[:labels], class_count=10, **more))


def accuracy(model):
    return np.mean(model.predict(DIGITS, TEST).argmax(1) == NUMBERS[TEST])


def held_out_accuracy(model, labels=NUMBERS):
    rows, probabilities = model.out_of_fold
    return np.mean(probabilities.argmax(1) == labels[rows])


def test_it_beats_a_linear_model_on_the_same_labels_and_knows_how_good_it_is():
    model = on_digits(80)
    linear = LogisticRegression(max_iter=1000).fit(DIGITS[:80], NUMBERS[:80])
    assert accuracy(model) > linear.score(DIGITS[TEST], NUMBERS[TEST]) + 0.04
    assert model.predict(DIGITS, TEST).max(1).mean() == pytest.approx(accuracy(model), abs=0.05)
    assert held_out_accuracy(model) == pytest.approx(accuracy(model), abs=0.08)
    assert sorted(model.out_of_fold[0]) == list(range(80))


def test_unlabelled_items_make_it_better():
    alone = fit(TrainingSet(DIGITS, POOL[:40], POOL[:40], NUMBERS[:40], class_count=10))
    assert accuracy(on_digits(40)) > accuracy(alone) + 0.03


def test_it_stays_linear_where_neighbours_mislead():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(2000, 40)).astype(np.float32)
    side = (points[:, :3].sum(1) > 0).astype(np.int64)
    model = fit(TrainingSet(points, POOL, POOL[:300], side[:300], class_count=2))
    linear = LogisticRegression(C=2.5).fit(points[:300], side[:300])
    assert model.method == "linear"
    right = np.mean(model.predict(points[1000:]).argmax(1) == side[1000:])
    assert right > linear.score(points[1000:], side[1000:]) - 0.01


def test_labels_of_pure_noise_give_no_confidence_and_no_accuracy():
    coins = np.random.default_rng(0).integers(2, size=400)
    model = fit(TrainingSet(DIGITS, POOL[:400], POOL[:400], coins, class_count=2))
    assert held_out_accuracy(model, coins) < 0.58
    assert model.predict(DIGITS, TEST).max(1).mean() < 0.6


def test_trees_take_over_on_a_table_of_thresholds():
    rng = np.random.default_rng(0)
    table = np.hstack([rng.normal(size=(2000, 15)), np.eye(5)[rng.integers(5, size=2000)]]).astype(np.float32)
    rule = ((np.abs(table[:, 0]) > 0.8) ^ ((table[:, 1] > 0) & (table[:, 15] == 0))).astype(np.int64)
    model = fit(TrainingSet(table, POOL, POOL[:600], rule[:600], class_count=2, tabular=True))
    assert model.method == "trees"
    assert np.mean(model.predict(table[1000:]).argmax(1) == rule[1000:]) > 0.97


def test_names_give_a_model_without_labels_and_yield_to_labels_when_they_are_wrong():
    names = np.stack([DIGITS[POOL][NUMBERS[POOL] == digit][:4].mean(0) for digit in range(10)])
    assert accuracy(on_digits(0, class_vectors=names)) > 0.75
    assert accuracy(on_digits(150, class_vectors=np.roll(names, 1, axis=0))) > 0.9


def test_suggestions_with_a_fifth_wrong_beat_both_themselves_and_the_labels_alone():
    similar = np.array([6, 8, 3, 9, 1, 9, 0, 9, 1, 3])
    wrong = np.random.default_rng(0).random(len(POOL)) < 0.2
    suggestions = Suggestions(
        POOL, np.where(wrong, similar[NUMBERS[POOL]], NUMBERS[POOL]), np.ones(len(POOL))
    )
    assert accuracy(on_digits(0, suggestions=suggestions)) > 0.9
    assert accuracy(on_digits(30, suggestions=suggestions)) > max(0.9, accuracy(on_digits(30)))


def test_regression_and_multilabel_follow_a_curve():
    points = np.random.default_rng(0).uniform(-2, 2, (800, 3)).astype(np.float32)
    heights = 1e6 + 50 * np.square(points[:, :2].astype(float)).sum(1)
    model = fit(TrainingSet(points, POOL[:500], POOL[:150], heights[:150], "regression"))
    error = np.sqrt(np.mean((model.predict(points[500:])[:, 0] - heights[500:]) ** 2))
    assert error < heights.std() / 5
    rows, held_out = model.out_of_fold
    assert error / 2 < np.sqrt(np.mean((held_out[:, 0] - heights[rows]) ** 2)) < 2 * error
    tags = np.column_stack([heights < np.median(heights), points[:, 2] > 1, np.zeros(800, bool)])
    model = fit(TrainingSet(points, POOL[:500], POOL[:150], tags[:150], "multilabel", 3))
    assert ((model.predict(points[500:]) > 0.5) == tags[500:]).mean(0).min() > 0.9


def test_labels_beyond_the_teachers_limit_still_count_and_other_rows_are_never_read(monkeypatch):
    monkeypatch.setattr(teacher, "MOST_LABELS", 60)
    monkeypatch.setattr(sample, "MOST_ITEMS", 10)
    digits = np.where(np.isin(np.arange(len(DIGITS)), POOL)[:, None], DIGITS, np.nan)
    model = fit(TrainingSet(digits, POOL, POOL, NUMBERS[POOL], class_count=10))
    assert accuracy(model) > 0.96
    assert model.predict(DIGITS, TEST).max(1).mean() == pytest.approx(accuracy(model), abs=0.03)


ODD_POOLS = {
    "one item": (DIGITS[:1], 1),
    "one label": (DIGITS[:20], 1),
    "all labelled": (DIGITS[:3], 3),
    "all the same": (np.ones((40, 3), np.float32), 35),
    "one dimension": (DIGITS[:40, 20:21], 35),
    "wider than long": (np.tile(DIGITS[:12], 5), 6),
    "a wild outlier": (np.vstack([DIGITS[:1] * 1e30, DIGITS[1:40]]), 35),
}


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression"])
@pytest.mark.parametrize("name", ODD_POOLS)
def test_odd_pools_give_finite_predictions(name, task):
    points, count = ODD_POOLS[name]
    rows = np.arange(count)
    labels = {
        "classification": rows % 2,
        "multilabel": rows[:, None] % 3 == [0, 1, 5],
        "regression": rows / 2,
    }
    model = fit(TrainingSet(points, np.arange(len(points)), rows, labels[task], task, 3, tabular=True))
    predicted = model.predict(points)
    assert np.isfinite(predicted).all()
    if task == "classification":
        assert predicted[1:, 2].max(initial=0) < 0.01, "no label names this class"


def test_the_same_seed_gives_the_same_model():
    data = TrainingSet(DIGITS, POOL[:60], POOL[:40], NUMBERS[:40], class_count=10, tabular=True)
    assert np.array_equal(fit(data, seed=5).predict(DIGITS), fit(data, seed=5).predict(DIGITS))


def test_it_says_when_there_is_nothing_to_learn_from_and_can_be_cancelled():
    with pytest.raises(SelectionError, match="needs labels, suggestions or class names"):
        on_digits(0, class_vectors=np.full((10, 64), np.nan, np.float32))
    monitor = Monitor()
    monitor.cancelled = True
    with pytest.raises(Cancelled):
        fit(TrainingSet(DIGITS, POOL, POOL[:20], NUMBERS[:20], class_count=10), monitor=monitor)


def test_a_class_is_embedded_as_its_words_and_description():
    assert class_texts(["lost_card", "fee"], {"fee": "A charge"}) == ["lost card", "fee: A charge"]
