import pytest
from skactiveml.pool import TypiClust

from tests.engine.coverage_pools import blobs, peer_labels, picked, pool_of

POINTS, CLASSES = blobs([70, 60, 50, 40, 10])


@pytest.mark.parametrize("labelled", [[], [3, 140]])
def test_it_picks_what_scikit_activeml_picks_where_the_clusters_are_plain(labelled):
    count = 5 - len(labelled)
    expected = TypiClust(k=20, random_state=0).query(POINTS, peer_labels(230, labelled), batch_size=count)
    assert picked(pool_of(POINTS, labelled), "typiclust", count) == expected.tolist()


def test_clusters_take_turns_by_their_labels_and_then_their_size():
    rows = picked(pool_of(POINTS, [0]), "typiclust", 7, max_clusters=5)
    assert CLASSES[rows].tolist() == [1, 2, 3, 4, 0, 1, 2]


def test_a_budget_sets_the_number_of_clusters_however_high_the_batch_size():
    pool = pool_of(POINTS)
    assert picked(pool, "typiclust", 200, budget=5) == picked(pool, "typiclust", 5)
