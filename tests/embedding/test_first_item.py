"""The queue of a new pool does not wait until all of it is embedded."""

import numpy as np
import pytest

from nextpick_engine.evaluation import sampling
from nextpick_server.work import lifecycle
from nextpick_worker.jobs import embedding
from tests.embedding.pools import stored
from tests.support.api import ok

SIZE, FIRST = 400, 40


@pytest.fixture
def service(start_service, models, monkeypatch):
    monkeypatch.setitem(embedding.FIRST_ITEMS, "text", FIRST)
    return start_service(worker=False, embedders=f"{models.folder}/*")


@pytest.fixture
def begun(service, new_pool, models):
    """Gives a pool whose worker has stopped at the first ranking."""

    def begin(labels=None, **settings):
        pool = new_pool(embedder=models.narrow, auto_select=True, batch_size=10, **settings)
        pool.upload([{"id": n, "text": f"text {n}", "label": (labels or {}).get(n)} for n in range(SIZE)])
        while not pool.get()["embedding_space"] or not pool.next()["data"]:
            step(service)
        return pool

    return begin


def step(service):
    service.runner.check_in()
    service.runner._attempt(lifecycle.claim(service.db, service.runner.id, ["default"], 60))


def codes(answer):
    return [notice["code"] for notice in answer["notices"]]


def test_a_random_part_is_ranked_first_and_a_callers_job_waits_for_all(service, begun):
    pool = begun(labels={0: "a", 1: "b"})
    rows = sorted(stored(service.db, pool))
    assert (len(rows), rows[:2]) == (FIRST + 2, [0, 1])
    assert np.bincount(np.array(rows[2:]) * 4 // SIZE).min() >= 4
    offered = pool.next(limit=10)
    assert {int(item["id"]) for item in offered["data"]} <= set(rows)
    assert codes(offered) == codes(pool.get()) == ["partly_embedded"]
    assert f"{FIRST + 2} of {SIZE}" in offered["notices"][0]["message"]
    (first,) = ok(pool.http.get("/jobs", params={"kind": "select", "state": "succeeded"}))["data"]
    assert any("random part" in warning for warning in first["warnings"])

    job = pool.start_job(batch_size=5)
    assert job["phase"] == "waiting_for_embeddings"
    service.run_jobs()
    assert pool.finish(job)["diagnostics"]["pool"]["candidates"] == SIZE - 2
    assert (pool.get()["embedding"]["state"], codes(pool.get())) == ("done", [])
    assert len(stored(service.db, pool)) == SIZE


def test_the_holdout_is_drawn_from_the_whole_pool(service, begun):
    pool = begun(holdout_share=0.4, seed=5)
    drawn = [int(item["id"]) for item in pool.next(limit=10)["data"] if item["holdout"]]
    assert drawn == np.argsort(sampling.random_keys(5, "holdout", SIZE))[:4].tolist()
    assert set(drawn) - set(stored(service.db, pool))


def test_annotators_who_outrun_the_embedder_wait_and_no_goal_is_reached(service, begun):
    pool = begun(classes=["a", "b"], goal={"kind": "finish", "max_error": 0.3})
    while pool.get()["embedding"]["state"] == "running":
        assert pool.get("/goal")["state"] == "working"
        answer = pool.next("ann", limit=50)
        if answer["data"]:
            pool.label({item["id"]: "a" for item in answer["data"]}, "ann")
        else:
            assert answer["reason"] == "computing"
        step(service)
    assert len(pool.labels()) > FIRST / 2


def test_another_model_halfway_still_makes_a_callers_job_wait(service, begun, models):
    pool = begun()
    job = pool.start_job(batch_size=5)
    ok(pool.patch(embedder=models.wide))
    service.run_jobs()
    assert pool.finish(job)["diagnostics"]["pool"]["candidates"] == SIZE
    assert pool.get()["embedding_space"]["dimension"] == 16
