from dataclasses import replace

import numpy as np
import pytest
from skactiveml.pool import uncertainty_scores

from nextpick_engine.errors import SelectionError
from nextpick_engine.select import select
from tests.engine.samples import blobs, make_pool, random_probabilities, rows_of

POOL = make_pool(*blobs(), probabilities=random_probabilities(120))


@pytest.mark.parametrize(
    ("name", "theirs"),
    [("margin", "margin_sampling"), ("entropy", "entropy"), ("least-confidence", "least_confident")],
)
def test_the_same_picks_and_scores_as_scikit_activeml(name, theirs):
    scores = uncertainty_scores(POOL.probabilities, method=theirs)
    ranking = select(POOL, name, 20)
    assert rows_of(ranking) == np.argsort(-scores)[:20].tolist()
    assert [pick.score for pick in ranking.picks] == pytest.approx(scores[rows_of(ranking)], abs=1e-6)


def test_a_probability_of_zero_adds_no_entropy():
    pool = make_pool([[0.0]], probabilities=np.float32([[0, 0.5, 0.5]]))
    assert select(pool, "entropy", 1).picks[0].score == pytest.approx(np.log(2))


def test_score_leaves_out_items_that_have_none():
    ranking = select(make_pool(np.zeros((4, 1)), scores=np.float32([-1, np.nan, 3, 3])), "score", 4)
    assert rows_of(ranking) == [2, 3, 0]
    assert ranking.warnings == ["Items without a score were left out."]


def test_a_group_without_scores_leaves_its_share_to_the_others():
    groups = np.arange(12) // 6
    pool = make_pool(np.zeros((12, 1)), groups=groups, scores=np.float32([*range(6), *[np.nan] * 6]))
    assert rows_of(select(pool, "score", 4, params={"balance_by": "metadata.site"})) == [5, 4, 3, 2]


@pytest.mark.parametrize("scores", [None, np.full(120, np.nan, np.float32)])
def test_score_without_scores_is_an_error(scores):
    with pytest.raises(SelectionError, match="score"):
        select(replace(POOL, scores=scores), "score", 1)


def test_random_is_uniform():
    pool = make_pool(np.zeros((5, 1)))
    counts = np.bincount([select(pool, "random", 1, seed=seed).picks[0].row for seed in range(500)])
    assert counts == pytest.approx([100] * 5, abs=30)
