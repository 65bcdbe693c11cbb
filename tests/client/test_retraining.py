import numpy as np
import pytest

IDS = [str(n) for n in range(120)]


@pytest.fixture
def filled(client, pool):
    client.update_pool(pool, classes=["a", "b"], strategy="margin", batch_size=20, auto_select=True)
    client.upload_arrays(pool, IDS, embeddings=np.random.default_rng(0).normal(size=(len(IDS), 4)))
    return pool


def test_next_waits_for_the_ranking_of_the_clients_own_upload(client, filled):
    for turn in range(4):
        doubtful = IDS[20 * turn : 20 * turn + 20]
        chances = np.where(np.isin(IDS, doubtful), 0.5, 0.99)
        client.upload_arrays(filled, IDS, probabilities=np.column_stack([chances, 1 - chances]))
        items = client.next(filled, "annotator-1", 10, wait=60).data
        assert len(items) == 10
        assert {item.id for item in items} <= set(doubtful)
        client.add_labels(filled, {item.id: "ab"[int(item.id) % 2] for item in items}, "annotator-1")


def test_the_old_ranking_is_served_once_the_wait_is_over(client, filled):
    assert client.next(filled, wait=60).data
    client.update_pool(filled, queue="nobody")
    version = client.upload(filled, [{"id": "new", "embedding": [0, 0, 0, 0]}]).version
    assert client.next(filled, min_version=version).reason == "computing"
    assert client.next(filled, wait=0.1).data
    client.delete_pool(filled)


def test_the_holdout_is_marked_and_can_be_left_out(client, filled):
    client.update_pool(filled, auto_select=False, holdout_share=0.25)
    picks = client.select(filled)
    items = client.next(filled, "annotator-1", 20).data
    held = {item.id for item in items if item.holdout}
    assert held == {pick.id for pick in picks if pick.holdout}
    assert len(held) == 5
    client.add_labels(filled, {item.id: "a" for item in items})
    assert {label.id for label in client.labels(filled, holdout=False)} == {item.id for item in items} - held
