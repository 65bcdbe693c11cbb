"""Every strategy, on every task but classification that the catalog declares for it."""

import json
from dataclasses import asdict, fields, replace

import numpy as np
import pytest

from nextpick_engine.catalog import STRATEGIES, TASKS
from nextpick_engine.errors import SelectionError
from nextpick_engine.select import select
from tests.engine.tasks import pools

OTHER_TASKS = [task for task in TASKS if task != "classification"]
PAIRS = [(task, name) for task in OTHER_TASKS for name, entry in STRATEGIES.items() if task in entry.tasks]
QUICK = {"samples": 40, "steps": 3}
BATCH = 6


def run(pool, name, batch=BATCH, **params):
    quick = {
        field.name: QUICK[field.name] for field in fields(STRATEGIES[name].params) if field.name in QUICK
    }
    return select(pool, name, batch, params=quick | params, seed=3)


def assert_sound(pool, ranking, count):
    rows = [pick.row for pick in ranking.picks]
    assert len(set(rows)) == len(rows) == count
    assert set(rows) <= set(pool.candidates)
    json.dumps(asdict(ranking), allow_nan=False)
    for pick in ranking.picks:
        assert pick.explanation["reason"]
        if pool.task == "segmentation":
            pools.assert_clear(pick.regions, pool.taken_regions.get(pick.row, ()))
        else:
            assert pick.regions == ()


def item_features(pool):
    if pool.task == "segmentation":
        return pool.cell_embeddings.mean((1, 2))
    if pool.task == "detection":
        boxes = np.split(pool.box_embeddings.values, pool.box_embeddings.starts[1:])
        return np.array([vectors.sum(0) / max(len(vectors), 1) for vectors in boxes])
    return pool.embeddings


@pytest.mark.parametrize(("task", "name"), PAIRS)
def test_it_really_runs_and_repeats_itself(task, name):
    pool = pools.with_outputs(task)
    ranking = run(pool, name)
    assert_sound(pool, ranking, BATCH)
    assert not [warning for warning in ranking.warnings if "random" in warning]
    assert run(pool, name) == ranking


@pytest.mark.parametrize(("task", "name"), PAIRS)
def test_the_common_options_hold(task, name):
    pool = replace(pools.with_outputs(task), costs=np.full(pools.ITEMS, 2, np.float32))
    ranking = run(pool, name, budget=8.0, balance_by="metadata.side", min_distance=0.8)
    assert_sound(pool, ranking, 4)
    rows = [pick.row for pick in ranking.picks]
    assert pool.groups[rows].sum() == 2
    features = item_features(pool)
    for index, row in enumerate(rows):
        others = [*rows[:index], *range(pools.LABELLED), *pool.pending]
        assert np.linalg.norm(features[others] - features[row], axis=1).min() >= 0.8


@pytest.mark.parametrize(("task", "name"), [pair for pair in PAIRS if pair[1] != "score"])
def test_a_pool_with_nothing_from_a_model_gets_a_batch_and_a_warning(task, name):
    pool = pools.bare(task)
    ranking = run(pool, name)
    assert_sound(pool, ranking, BATCH)
    assert name in ("random", "ri-random") or "fell back to random" in " ".join(ranking.warnings)


@pytest.mark.parametrize("task", OTHER_TASKS)
@pytest.mark.parametrize("name", ["auto", "dw-mala", "kcenter-greedy", "kmeans-center", "kmeans-pp"])
def test_the_main_strategies_rank_every_candidate_of_every_task(task, name):
    pool = pools.with_outputs(task)
    assert_sound(pool, run(pool, name, 100), len(pool.candidates))


@pytest.mark.parametrize("task", ["detection", "tokens", "segmentation"])
@pytest.mark.parametrize("name", ["auto", "kcenter-greedy"])
def test_pooled_probabilities_stand_in_for_embeddings(task, name):
    vectors = dict.fromkeys(["embeddings", "box_embeddings", "cell_embeddings", "token_embeddings"])
    pool = replace(pools.with_outputs(task), **vectors)
    ranking = run(pool, name)
    assert_sound(pool, ranking, BATCH)
    assert "distances were measured on the" in " ".join(ranking.warnings)


@pytest.mark.parametrize("name", [name for task, name in PAIRS if task == "regression"])
@pytest.mark.parametrize("size", [0.0, 1e-30, 3e38])
def test_spread_may_be_in_any_units(name, size):
    spread = (size * np.linspace(0.1, 1, pools.ITEMS)).astype(np.float32)
    pool = replace(pools.with_outputs("regression"), spread=spread)
    assert_sound(pool, run(pool, name), BATCH)


def test_a_strategy_of_another_task_is_refused_with_the_names_of_those_that_work():
    with pytest.raises(SelectionError, match=r"ri-mala does not work on a tokens pool.*auto"):
        select(pools.with_outputs("tokens"), "ri-mala", 1)
