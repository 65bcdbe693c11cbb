import numpy as np
import pytest
import torch

from nextpick_engine.catalog import Params
from nextpick_engine.context import Context
from nextpick_engine.models.tasks.base import Items
from nextpick_engine.monitor import Monitor
from nextpick_engine.picking import herding
from nextpick_engine.select import select
from tests.engine.coverage_pools import blobs, picked, plain_greedy, pool_of


@pytest.mark.parametrize("priced", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_lazy_greedy_picks_what_plain_greedy_picks(seed, priced):
    rng = np.random.default_rng(seed)
    similarity = rng.random((300, 200), "f4") ** 8
    coverage, weights = rng.random((2, 200), "f4") * 0.3
    costs = rng.uniform(1, 3, 300).astype("f4") if priced else np.ones(300, "f4")
    pool = pool_of(np.zeros((300, 1), "f4"), costs=costs)
    context = Context(Items(pool, torch.device("cpu"), Monitor()), Params(budget=1e6 if priced else None), 40)
    herding.pick_greedily(context, pool.candidates, *map(torch.tensor, (similarity, coverage, weights)), 40)

    rows = context.batch.rows
    assert rows.tolist() == plain_greedy(similarity, coverage, weights, 40, costs)
    gained = (np.maximum(similarity[rows].max(0), coverage) - coverage) @ weights / weights.sum()
    assert sum(pick.explanation["coverage_gain"] for pick in context.batch.picks) == pytest.approx(
        gained, 1e-4
    )


def test_stages_do_not_change_the_picks_of_an_unsampled_pool(monkeypatch):
    pool = pool_of(np.random.default_rng(0).normal(size=(400, 5)).astype("f4"))
    at_once = picked(pool, "maxherding", 20)
    monkeypatch.setattr(herding, "STAGE", 6)
    assert picked(pool, "maxherding", 20) == at_once


@pytest.mark.parametrize("strategy", ["auto", "maxherding", "uherding", "probcover", "typiclust"])
def test_a_batch_larger_than_the_sample_needs_no_random_picks(strategy):
    pool = pool_of(np.random.default_rng(0).normal(size=(1500, 4)).astype("f4"))
    ranking = select(pool, strategy, 1100, params={} if strategy == "auto" else {"candidates": 500})
    assert len({pick.row for pick in ranking.picks}) == 1100
    assert not any("random" in warning for warning in ranking.warnings)


@pytest.mark.parametrize("strategy", ["auto", "maxherding", "uherding", "typiclust"])
def test_leased_items_count_as_covered(strategy):
    embeddings, classes = blobs([60, 50, 20])
    pool = pool_of(embeddings, pending=np.array([0, 60]))
    assert classes[picked(pool, strategy, 1)] == [2]
