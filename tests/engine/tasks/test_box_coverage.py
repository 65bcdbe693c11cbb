from dataclasses import replace

import numpy as np
import pytest

from nextpick_engine.select import select
from nextpick_engine.strategies import box_coverage
from tests.engine.tasks import pools

COMMON, RARE = ([0.6, 0], [0, 0]), ([0, 0.6], [9, 0])


def pool_of(images, labelled=0):
    """Each image is a list of (probabilities, embedding). The first ones are labelled."""
    rng = np.random.default_rng(0)
    pool = pools.bare(
        "detection",
        class_count=2,
        box_probabilities=pools.ragged([[chances for chances, _ in boxes] for boxes in images], 2),
        box_embeddings=pools.ragged([[rng.normal(at, 0.1) for _, at in boxes] for boxes in images], 2),
    )
    return replace(pool, candidates=np.arange(labelled, len(images)), labelled=np.arange(labelled))


def rows(pool, count, **params):
    return [pick.row for pick in select(pool, "auto", count, params=params).picks]


@pytest.mark.parametrize("images", [2000, 8])
def test_one_rare_box_in_a_crowd_is_found(images, monkeypatch):
    monkeypatch.setattr(box_coverage, "IMAGES", images)
    crowds = [[COMMON] * 60 for _ in range(40)]
    crowds[17] = [*[COMMON] * 40, RARE]
    assert rows(pool_of(crowds, labelled=2), 1) == [17]


def test_boxes_like_labelled_or_picked_ones_count_for_less():
    kinds = [([0.6, 0], place) for place in ([0, 0], [9, 0], [0, 9])]
    images = [[kinds[n % 3]] * 4 for n in range(30)]
    assert {row % 3 for row in rows(pool_of(images, labelled=1), 2)} == {1, 2}


def test_images_without_boxes_follow_those_with():
    picks = rows(pool_of([[], [COMMON], [], [RARE]]), 4)
    assert (set(picks[:2]), set(picks[2:])) == ({1, 3}, {0, 2})
