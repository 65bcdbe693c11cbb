"""A pick's reason says only what is true of that pick."""

import numpy as np
import pytest

from nextpick_engine.select import select
from tests.engine.coverage_pools import blobs, pool_of


def reasons(pool, strategy, count):
    return {pick.row: pick.explanation["reason"] for pick in select(pool, strategy, count).picks}


@pytest.mark.parametrize("strategy", ["auto", "uherding", "mala-coverage"])
def test_late_in_a_run_each_pick_has_its_own_reason(strategy):
    rng = np.random.default_rng(0)
    labelled = rng.normal(size=(100, 8))
    near_copies = labelled + rng.normal(0, 0.02, labelled.shape)
    strangers = 3 * rng.normal(size=(20, 8))
    embeddings = np.vstack([labelled, near_copies, strangers]).astype("f4")
    doubted = np.arange(220) % 10 == 0
    probabilities = np.where(doubted[:, None], [0.5, 0.5], [0.9, 0.1]).astype("f4")
    pool = pool_of(embeddings, range(100), class_count=2, probabilities=probabilities)

    said = reasons(pool, strategy, 120)

    assert len(said) == 120
    for row, reason in said.items():
        assert "is close" not in reason
        assert ("farther" in reason) == (row >= 200)
        assert ("less sure" in reason) == doubted[row]


def test_without_labels_no_pick_is_called_far_from_them_or_uncertain():
    said = reasons(pool_of(blobs([30, 30])[0]), "auto", 5).values()
    assert all("represents a part of the pool" in reason for reason in said)


def test_a_copy_of_a_labelled_item_is_said_to_fill_the_batch():
    pool = pool_of(np.repeat(np.eye(3, dtype="f4"), 5, axis=0), [0, 5, 10])
    assert all("fills the batch" in reason for reason in reasons(pool, "probcover", 4).values())
