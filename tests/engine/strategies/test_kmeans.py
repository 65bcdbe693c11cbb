from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from sklearn.cluster import KMeans

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.kmeans import lloyd
from nextpick_engine.select import select
from tests.engine.samples import blobs, make_pool, rows_of


def test_lloyd_follows_scikit_learn():
    points = blobs(900, classes=5)[0]
    centres, _ = lloyd(torch.tensor(points), torch.tensor(points[:12]), 6, Monitor())
    reference = KMeans(12, init=points[:12], n_init=1, max_iter=6, tol=0).fit(points)
    assert centres.numpy() == pytest.approx(reference.cluster_centers_, abs=1e-3)


def test_kmeans_center_takes_the_item_nearest_each_centre_largest_cluster_first():
    points, labels = blobs(300, apart=50)
    keep = np.arange(300) < 100 * (labels + 1)
    points, labels = points[keep], labels[keep]
    expected = [np.linalg.norm(points - points[labels == c].mean(0), axis=1).argmin() for c in (2, 1, 0)]
    assert rows_of(select(make_pool(points), "kmeans-center", 3)) == expected


def test_kmeans_pp_has_the_exact_distribution():
    x = np.array([0.0, 2, 3, 4, 6])
    chances = {}
    for picks in permutations(range(1, 5), 3):
        chances[picks] = 1.0
        for turn, pick in enumerate(picks):
            weights = ((x[:, None] - x[[0, *picks[:turn]]]) ** 2).min(1)
            chances[picks] *= weights[pick] / weights.sum()
    pool, runs = make_pool(x[:, None], pending=1), 1000
    seen = Counter(tuple(rows_of(select(pool, "kmeans-pp", 3, seed=seed))) for seed in range(runs))
    assert chisquare([seen[picks] for picks in chances], [runs * p for p in chances.values()]).pvalue > 0.01


def test_kmeans_pp_distances_stay_right_over_many_rounds_of_draws():
    points = blobs(3000, width=3)[0]
    ranking = select(make_pool(points), "kmeans-pp", 600)
    picked = points[rows_of(ranking)]
    expected = [np.linalg.norm(picked[:turn] - picked[turn], axis=1).min() for turn in range(1, 600)]
    assert [pick.score for pick in ranking.picks[1:]] == pytest.approx(expected, abs=1e-3)
