"""What holds for every task."""

import pytest

from tests.support.api import ok, refused
from tests.tasks.samples import ITEMS, SAMPLES, embedded_items, outputs, task_pool

pytestmark = pytest.mark.parametrize("task", SAMPLES)
QUICK = {"dw-mala": {"samples": 200}}


def test_a_pool_is_labelled_to_the_end(new_pool, task):
    params = {"share": 0.6} if task == "segmentation" else {}
    pool = task_pool(new_pool, task, auto_select=True, batch_size=12, params=params)
    pool.upload(embedded_items())
    given = {}
    for seed in range(20):
        answer = pool.next("ann", 12, wait=60)
        if answer["reason"] == "exhausted":
            break
        labels = {item["id"]: SAMPLES[task].answer(item) for item in answer["data"]}
        pool.label(labels, "ann")
        for item, label in labels.items():
            assert task == "segmentation" or item not in given
            given[item] = given[item] + label if item in given else label
        pool.upload(outputs(task, seed))
    assert answer["reason"] == "exhausted"
    assert len(given) == ITEMS
    assert pool.labels() == given
    assert not ok(pool.http.get("/jobs", params={"pool": pool.name, "state": "failed"}))["data"]


@pytest.mark.parametrize("embeddings", [True, False])
def test_auto_dw_mala_and_the_diversity_heuristics_need_no_fallback(new_pool, task, embeddings):
    pool = task_pool(new_pool, task)
    if embeddings or task == "regression":
        pool.upload(embedded_items())
    pool.upload(outputs(task))
    for strategy in ("auto", "dw-mala", "kcenter-greedy", "kmeans-pp", "kmeans-center"):
        job = pool.run_job(strategy=strategy, params=QUICK.get(strategy), batch_size=5)
        assert len({result["id"] for result in pool.results(job)}) == 5
        assert not [warning for warning in job["warnings"] if "random" in warning or "without" in warning]


def test_a_strategy_that_cannot_is_refused_with_the_names_of_those_that_can(new_pool, http, task):
    pool = task_pool(new_pool, task)
    catalog = ok(http.get("/strategies"))["data"]
    able = [entry["name"] for entry in catalog if task in entry["tasks"]]
    unable = [entry["name"] for entry in catalog if task not in entry["tasks"]]
    assert ("badge" if task == "segmentation" else "ri-mala") in unable
    for strategy in unable:
        posted = http.post("/jobs", json={"pool": pool.name, "strategy": strategy})
        for response in (posted, pool.patch(strategy=strategy)):
            detail = refused(response, 422, "unsupported_strategy")["detail"]
            assert detail.endswith(f"These do: {', '.join(able)}.")
    assert ok(http.get("/jobs", params={"pool": pool.name}))["data"] == []


def test_a_filter_picks_from_one_domain_with_the_labels_of_another(new_pool, task):
    pool = task_pool(new_pool, task)
    whole = {"regions": [{"x": 0, "y": 0, "width": 1, "height": 1}]}
    items = embedded_items()
    for n, item in enumerate(items):
        item["metadata"] = {"domain": "source" if n < 16 else "target"}
        if n < 8:
            item["label"] = SAMPLES[task].answer(item | whole)
    assert pool.upload(items)["labels_applied"] == 8
    pool.upload(outputs(task))
    job = pool.run_job(filter={"domain": "target"}, batch_size=ITEMS)
    assert {result["id"] for result in pool.results(job)} == {f"i{n}" for n in range(16, ITEMS)}
    assert job["diagnostics"]["pool"]["labelled"] == 8


def test_another_task_s_outputs_are_refused(new_pool, task):
    pool = task_pool(new_pool, task)
    foreign = outputs("tokens" if task == "regression" else "regression", count=1)
    assert refused(pool.send(foreign), 422, "wrong_task")["item"] == "i0"
