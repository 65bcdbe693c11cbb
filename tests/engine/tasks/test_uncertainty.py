"""Each task's uncertainty against values worked out from its definition."""

from dataclasses import replace
from math import log

import numpy as np
import pytest

from nextpick_engine.models.tasks import parts
from nextpick_engine.pool import Pool, Ragged
from nextpick_engine.select import select
from tests.engine.tasks.pools import bare, ragged

BOXES = [[[0.5, 0.5]], [[0.25, 0.25], [0.9, 0.0], [1.0, 0.0]], []]
TOKENS = [[[0.5, 0.5]], [[0.8, 0.2]] * 4, [[1.0, 0.0], [0.6, 0.4]]]


def entropy(*probabilities):
    return -sum(p * log(p) for p in probabilities)


def scores(pool, strategy, **params):
    picks = select(pool, strategy, 100, params=params).picks
    return [pick.score for pick in sorted(picks, key=lambda pick: pick.row)]


@pytest.mark.parametrize(
    ("strategy", "aggregate", "expected"),
    [
        ("entropy", None, [log(2), entropy(0.25, 0.25, 0.5) + entropy(0.9, 0.1), 0]),
        ("entropy", "max", [log(2), entropy(0.25, 0.25, 0.5), 0]),
        ("margin", "sum", [1, 0.75 + 0.2, 0]),
        ("margin", "mean", [1, 0.95 / 3, 0]),
        ("least-confidence", "sum", [0.5, 0.5 + 0.1, 0]),
    ],
)
def test_boxes_count_the_background_as_a_class(strategy, aggregate, expected):
    pool = bare("detection", 3, class_count=2, box_probabilities=ragged(BOXES))
    assert scores(pool, strategy, aggregate=aggregate) == pytest.approx(expected, abs=1e-6)


def test_a_model_that_found_no_box_at_all_still_gives_a_batch():
    nothing = Ragged(np.empty((0, 0), np.float32), np.zeros(3, np.int64), np.zeros(3, np.int64))
    ranking = select(bare("detection", 3, box_probabilities=nothing, box_embeddings=nothing), "entropy", 3)
    assert len(ranking.picks) == 3
    assert "no predicted boxes" in ranking.warnings[0]


def test_parts_are_found_wherever_they_lie_and_whatever_the_block(monkeypatch):
    values = np.array([[np.nan, np.nan], [0.9, 0.1], [0.7, 0.3], [0.1, 0.1], [0.5, 0.5]], np.float32)
    pool = bare("detection", 3, box_probabilities=Ragged(values, np.array([4, 0, 1]), np.array([1, 0, 2])))
    assert scores(pool, "margin") == pytest.approx([1, 0, 0.8])
    monkeypatch.setattr(parts, "BLOCK_VALUES", 1)
    assert scores(pool, "margin") == pytest.approx([1, 0, 0.8])


@pytest.mark.parametrize(
    ("strategy", "aggregate", "expected"),
    [
        ("least-confidence", None, [-log(0.5), -log(0.8), -log(0.6) / 2]),
        ("least-confidence", "sum", [-log(0.5), -4 * log(0.8), -log(0.6)]),
        ("entropy", None, [log(2), entropy(0.8, 0.2), entropy(0.6, 0.4) / 2]),
        ("entropy", "max", [log(2), entropy(0.8, 0.2), entropy(0.6, 0.4)]),
    ],
)
def test_tokens(strategy, aggregate, expected):
    pool = bare("tokens", 3, token_probabilities=ragged(TOKENS))
    assert scores(pool, strategy, aggregate=aggregate) == pytest.approx(expected)


def test_a_text_costs_its_tokens_unless_the_caller_says_otherwise():
    pool = bare("tokens", 3, token_probabilities=ragged(TOKENS))

    def rows(pool):
        return {pick.row for pick in select(pool, "entropy", 3, params={"budget": 3}).picks}

    assert rows(pool) == {0, 2}
    assert rows(replace(pool, costs=np.array([np.nan, 2, 9], np.float32))) == {0, 1}


def test_multilabel_asks_one_question_a_class():
    pool = bare("multilabel", 2, probabilities=np.array([[0.9, 0.9], [0.5, 0.0]], np.float32))
    assert scores(pool, "entropy") == pytest.approx([entropy(0.9, 0.1), log(2) / 2])
    assert scores(pool, "margin", aggregate="max") == pytest.approx([0.2, 1])


def test_the_multilabel_head_doubts_the_items_on_a_boundary():
    corners = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]] * 3, np.float32)
    asked = np.array([[1, 1], [0, 1], [0, 0]], np.float32)
    pool = Pool(
        candidates=np.arange(3),
        labelled=np.arange(3, 15),
        labels=np.column_stack([corners > 0, np.zeros(12, bool)]),
        task="multilabel",
        class_count=3,
        embeddings=np.concatenate([asked, corners]),
    )
    assert scores(pool, "margin", aggregate="sum") == pytest.approx([0, 1, 2], abs=0.1)


def test_regression_ranks_by_the_spread_given():
    pool = bare("regression", 3, spread=np.array([2, 30, 0], np.float32))
    assert scores(pool, "entropy") == [2, 30, 0]


def test_the_regression_head_gives_the_textbook_error_of_a_fitted_line():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(200)
    y = 5 * x + 100 + rng.standard_normal(200)
    asked = np.array([0.0, 1.0, -4.0])
    pool = Pool(
        candidates=np.arange(3),
        labelled=np.arange(3, 203),
        labels=y,
        task="regression",
        embeddings=np.append(asked, x).astype(np.float32)[:, None],
    )
    deviation = np.sqrt(np.square(y - np.polyval(np.polyfit(x, y, 1), x)).sum() / 198)
    expected = deviation * np.sqrt(1 / 200 + (asked - x.mean()) ** 2 / np.square(x - x.mean()).sum())
    assert scores(pool, "entropy") == pytest.approx(expected, rel=0.01)


def test_equal_labels_train_no_regression_head():
    embeddings = np.eye(4, dtype=np.float32)
    pool = Pool(np.arange(2), np.arange(2, 4), np.ones(2), task="regression", embeddings=embeddings)
    assert "two labels that differ" in select(pool, "entropy", 1).warnings[0]


def test_a_whole_image_is_as_uncertain_as_its_cells():
    grids = np.array([[[[0.5, 0.5], [1, 0]]], [[[0.8, 0.2], [0.8, 0.2]]]], np.float32)
    pool = bare("segmentation", 2, cell_probabilities=grids)
    assert scores(pool, "margin") == pytest.approx([0.5, 0.4])
    assert scores(pool, "margin", aggregate="max") == pytest.approx([1, 0.4])


def test_badge_starts_from_the_largest_gradient_summed_over_boxes():
    # The first image's two gradients cancel; the second's add up to 2·(−0.4, 0.4, 0) ⊗ (3, 0).
    pool = bare(
        "detection",
        3,
        class_count=2,
        box_probabilities=ragged([[[0.6, 0.4]] * 2, [[0.6, 0.4]] * 2, [[0.6, 0.4]]]),
        box_embeddings=ragged([[[9, 0], [-9, 0]], [[3, 0], [3, 0]], [[0, 4]]]),
    )
    first = select(pool, "badge", 1).picks[0]
    assert first.row == 1
    assert first.explanation["gradient_norm"] == pytest.approx(6 * 0.32**0.5, rel=0.15)


def test_ll4al_learns_the_loss_that_the_caller_gives_for_labelled_images():
    places = np.random.default_rng(0).standard_normal((60, 1, 2))
    losses = np.where(np.arange(60) < 30, places[:, 0, 0], np.nan).astype(np.float32)
    pool = Pool(
        np.arange(30, 60), np.arange(30), task="detection", scores=losses, box_embeddings=ragged(places)
    )
    picks = select(pool, "ll4al", 3).picks
    assert {pick.row for pick in picks} <= set(30 + np.argsort(-places[30:, 0, 0])[:5])
