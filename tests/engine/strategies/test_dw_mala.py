from itertools import groupby

import numpy as np
import pytest
import torch

from nextpick_engine.models.softmax import SoftmaxHead
from nextpick_engine.monitor import Monitor
from nextpick_engine.picking import farthest
from nextpick_engine.strategies.mala_coverage import log_uncertainty
from tests.engine.samples import blobs, make_pool, random_probabilities, rows_of, run

POINTS = blobs(400, width=6)[0].astype(float)


def unit(points):
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def between(points):
    return np.linalg.norm(points[:, None] - points, axis=2)


DISTANCES = {
    "euclidean": between(POINTS),
    "knn": between(POINTS),
    "cosine": 1 - unit(POINTS) @ unit(POINTS).T,
    "lpips": between(unit(POINTS[:, :2])) ** 2 + between(unit(POINTS[:, 2:])) ** 2,
}


def plain_picks(distances, labelled, score, *, neighbours=1, greedy=True):
    covered, picks = list(range(labelled)), []
    for _ in range(15):
        diversity = np.sort(distances[labelled:, covered], axis=1)[:, :neighbours].mean(1)
        scores = np.concatenate([np.full(labelled, -1), score(diversity.clip(0))])
        scores[picks] = -1
        picks.append(int(scores.argmax()))
        covered += picks[-1:] if greedy else []
    return picks


def densities(pool):
    picks = sorted(run(pool, "dw-mala", 400, {"batch": "top_k"}).picks, key=lambda pick: pick.row)
    return np.exp([pick.explanation["log_density"] for pick in picks])


@pytest.fixture(autouse=True)
def short_shortlist(monkeypatch):
    monkeypatch.setattr(farthest, "SHORTLIST", 8)


@pytest.mark.parametrize("batch", ["greedy", "top_k"])
@pytest.mark.parametrize("labelled", [2, 150])
@pytest.mark.parametrize("distance", DISTANCES)
def test_each_distance_against_the_plain_algorithm(distance, labelled, batch):
    pool = make_pool(POINTS, labelled=labelled)
    density = densities(pool)
    params = {"distance": distance, "batch": batch, "neighbours": 5, "layers": [2, 4] * (distance == "lpips")}
    assert rows_of(run(pool, "dw-mala", 15, params)) == plain_picks(
        DISTANCES[distance],
        labelled,
        lambda diversity: diversity**0.75 * density**0.25,
        neighbours=5 if distance == "knn" else 1,
        greedy=batch == "greedy",
    )


@pytest.mark.parametrize(
    ("combine", "formula"),
    [
        ("weighted_product", lambda a, b: a**0.4 * b**0.6),
        ("weighted_sum", lambda a, b: a**0.4 + b**0.6),
        ("sum", np.add),
        ("product", np.multiply),
    ],
)
def test_each_combination_against_the_plain_algorithm(combine, formula):
    pool, distances = make_pool(POINTS, labelled=10), DISTANCES["euclidean"]
    density, farthest_away = densities(pool), distances[10:, :10].min(1).max()
    expected = plain_picks(distances, 10, lambda d: formula(d / farthest_away, density / density.max()))
    assert rows_of(run(pool, "dw-mala", 15, {"combine": combine, "alpha": 0.4})) == expected


def test_the_density_is_the_pools_own_in_the_callers_units():
    x = np.random.default_rng(0).normal(500, 20, size=(3000, 1))
    ranking = run(make_pool(x), "dw-mala", 3000, {"batch": "top_k", "bandwidth": 10, "samples": 20_000})
    variance = 20**2 + 10**2
    truth = np.exp(-((x[rows_of(ranking), 0] - 500) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    assert np.exp([pick.score for pick in ranking.picks]) == pytest.approx(truth, abs=1e-3)
    assert ranking.diagnostics["bandwidth"] == pytest.approx(10)


def test_with_no_labels_the_densest_item_comes_first():
    pool = make_pool(POINTS)
    assert run(pool, "dw-mala", 5).picks[0].row == densities(pool).argmax()


def test_the_papers_bandwidth_in_768_dimensions_and_a_warning_when_density_is_constant():
    pool = make_pool(np.random.default_rng(0).normal(size=(50, 768)))
    ranking = run(pool, "dw-mala", 50, {"bandwidth": 1})
    assert len({pick.explanation["log_density"] for pick in ranking.picks}) == 50
    assert not ranking.warnings
    assert "same density" in run(pool, "dw-mala", 5, {"bandwidth": 1e9}).warnings[0]


def test_progress_follows_the_long_loops_and_not_the_short_ones_inside_them():
    reported = []

    class Recorder(Monitor):
        def tick(self, fraction=None):
            if fraction:
                reported.append((self.current, fraction))

    run(make_pool(blobs(20_000)[0], labelled=10), "dw-mala", 5, monitor=Recorder())
    assert [phase for phase, _ in groupby(reported, lambda entry: entry[0])] == ["mala", "kde", "select"]
    for _, entries in groupby(reported, lambda entry: entry[0]):
        fractions = [fraction for _, fraction in entries]
        assert fractions == sorted(fractions)


def test_dwds_and_dwus_against_the_whole_cosine_matrix():
    p = random_probabilities(400)
    pool = make_pool(POINTS, labelled=10, probabilities=p)
    density = (1 - DISTANCES["cosine"][10:, 10:] / 2).mean(1)
    assert rows_of(run(pool, "dwds", 15)) == plain_picks(DISTANCES["euclidean"], 10, lambda d: d * density)
    entropy = -(p * np.log(p)).sum(1)[10:]
    assert rows_of(run(pool, "dwus", 15)) == (10 + np.argsort(-entropy * density)[:15]).tolist()


def test_al_mala_picks_each_mode_in_proportion():
    x = np.random.default_rng(0).normal(size=(4000, 2)) + 30 * (np.arange(4000) < 1000)[:, None]
    assert np.mean(np.array(rows_of(run(make_pool(x), "al-mala", 500))) < 1000) == pytest.approx(
        0.25, abs=0.06
    )


def test_the_gradient_of_log_uncertainty_against_autograd():
    weights, x = torch.randn(2, 5, 5, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    head = SoftmaxHead(weights, weights[0], torch.ones(()))
    log_u, gradient = log_uncertainty(head, x)
    top = head.predict(x.requires_grad_()).topk(2).values
    expected = (1.001 - top[:, 0] + top[:, 1]).log()
    torch.testing.assert_close(log_u, expected)
    torch.testing.assert_close(gradient, torch.autograd.grad(expected.sum(), x)[0])


def test_mala_coverage_goes_where_the_callers_model_is_unsure():
    points, labels = blobs(300, apart=20)
    p = np.float32([[1, 0, 0], [0.4, 0.4, 0.2], [0, 0, 1]])[labels]
    ranking = run(make_pool(points, labels, labelled=3, probabilities=p), "mala-coverage", 5)
    assert set(labels[rows_of(ranking)]) == {1}
