from dataclasses import replace

import numpy as np

from nextpick_engine.select import select
from tests.engine.tasks import pools

PLAIN = ([1, 0], [0, 0, 0, 9])
NAMES = [([0.5, 0.5], place) for place in ([9, 0, 0, 0], [0, 9, 0, 0], [0, 0, 9, 0])]


def rows(texts, count, labelled=0, costs=None, **params):
    """Each text is a list of (probabilities, embedding). The first ones are labelled."""
    rng = np.random.default_rng(0)
    pool = pools.bare(
        "tokens",
        class_count=1,
        costs=costs,
        token_probabilities=pools.ragged([[chances for chances, _ in text] for text in texts], 2),
        token_embeddings=pools.ragged([[rng.normal(at, 0.1) for _, at in text] for text in texts], 4),
    )
    pool = replace(pool, candidates=np.arange(labelled, len(texts)), labelled=np.arange(labelled))
    return [pick.row for pick in select(pool, "auto", count, params=params).picks]


def test_words_like_labelled_or_picked_ones_count_for_less():
    texts = [[PLAIN, NAMES[n % 3], PLAIN] for n in range(30)]
    assert {row % 3 for row in rows(texts, 2, labelled=1)} == {1, 2}


def test_a_short_text_wins_unless_a_budget_has_other_costs():
    texts = [[*[PLAIN] * 20, NAMES[0], NAMES[1]], [PLAIN, NAMES[0]], [PLAIN] * 2]
    assert rows(texts, 1) == [1]
    assert rows(texts, 1, costs=np.ones(3, np.float32), budget=1) == [0]


def test_texts_without_tokens_follow_those_with():
    picks = rows([[], [NAMES[0]], [], [NAMES[1]]], 4)
    assert (set(picks[:2]), set(picks[2:])) == ({1, 3}, {0, 2})
