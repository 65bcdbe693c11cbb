import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from nextpick_engine.strategies import auto
from tests.engine.coverage_pools import blobs, picked, pool_of


def test_it_beats_random_picks_on_digits():
    images, digits = load_digits(return_X_y=True)
    images = (images / 16).astype("f4")

    def accuracy(strategy, seed):
        labelled = []
        for _ in range(3):
            labelled += picked(pool_of(images[:900], labelled, digits[:900]), strategy, 10, seed)
        model = LogisticRegression(C=10).fit(images[labelled], digits[labelled])
        return model.score(images[900:], digits[900:])

    assert accuracy("auto", 0) > np.mean([accuracy("random", seed) for seed in range(5)]) + 0.08


def test_clusters_on_one_ray_from_the_centre_each_get_a_pick():
    classes = np.repeat(np.arange(6), 40)
    line = (classes + np.random.default_rng(0).normal(0, 0.02, 240)).astype("f4")[:, None]
    assert sorted(classes[picked(pool_of(line), "auto", 6)]) == list(range(6))


def test_a_wild_outlier_does_not_hide_the_clusters():
    embeddings, classes = blobs([50] * 5)
    embeddings[0] = 1e30
    assert sorted(classes[picked(pool_of(embeddings), "auto", 5)]) == list(range(5))


@pytest.mark.parametrize(("label_count", "cluster"), [(20, 0), (200, 1)])
def test_a_few_very_uncertain_items_come_first_only_once_labels_are_many(label_count, cluster):
    embeddings, clusters = blobs([200, 30, 200], spread=0.01)
    probabilities = np.array([[0.8, 0.2], [0.5, 0.5], [1, 0]], "f4")[clusters]
    pool = pool_of(embeddings, range(230, 230 + label_count), class_count=2, probabilities=probabilities)
    assert clusters[picked(pool, "auto", 1)] == [cluster]


def test_a_sample_of_targets_keeps_a_small_uncertain_cluster(monkeypatch):
    monkeypatch.setattr(auto, "TARGETS", 30)
    monkeypatch.setattr(auto, "CANDIDATES", 30)
    embeddings, clusters = blobs([3000, 10])
    probabilities = np.array([[0.9999, 0.0001], [0.5, 0.5]], "f4")[clusters]
    pool = pool_of(embeddings, class_count=2, probabilities=probabilities)
    assert [clusters[picked(pool, "auto", 1, seed)[0]] for seed in range(3)] == [1, 1, 1]


def test_under_a_budget_the_picks_do_not_depend_on_a_generous_batch_size():
    pool = pool_of(np.random.default_rng(0).normal(size=(600, 4)).astype("f4"))
    assert picked(pool, "auto", 400, budget=12) == picked(pool, "auto", 12, budget=12)
