"""Whatever keeps a pool from working shows on the pool and in the answer of a poll."""

import time

import pytest

from tests.support.api import blobs, ok
from tests.support.servers import wait_until


def notices(pool):
    """By code. The pool, the list of pools and a poll must agree."""
    [listed] = [one for one in ok(pool.http.get("/pools?limit=1000"))["data"] if one["name"] == pool.name]
    assert pool.get()["notices"] == listed["notices"]
    wait_until(lambda: pool.next()["notices"] == listed["notices"], "a poll that agrees")
    return {notice["code"]: notice for notice in listed["notices"]}


def test_a_failed_job_shows_while_the_old_ranking_is_served(new_pool):
    pool = new_pool()
    pool.upload(blobs(9))
    pool.run_job(strategy="random")
    assert notices(pool) == {}
    pool.patch(strategy="score")
    failed = pool.finish(pool.start_job())
    assert pool.take()
    assert failed["error"] in notices(pool)["job_failed"]["message"]
    assert notices(pool)["job_failed"]["job"] == failed["id"]
    pool.run_job(strategy="random")
    assert notices(pool) == {}


def test_a_queue_that_nobody_serves_shows(new_pool):
    pool = new_pool(queue="nobody", auto_select=True)
    pool.upload(blobs(9))
    assert pool.next()["reason"] == "computing"
    assert "'nobody'" in notices(pool)["no_worker"]["message"]
    assert [notice["code"] for notice in pool.get("/report")["notices"]] == ["no_worker"]
    ok(pool.http.delete(pool.path))


def test_a_poll_says_when_the_head_stands_in(new_pool):
    pool, items = new_pool(classes=["a", "b", "c"], strategy="margin"), blobs(60)
    pool.upload([item | {"probabilities": [0.6, 0.3, 0.1]} for item in items])
    pool.run_job()
    assert (pool.next()["data"][0]["predicted_by"], notices(pool)) == ("caller", {})
    pool.label({f"i{n}": "abc"[n % 3] for n in range(25)})
    pool.run_job()
    assert pool.next()["data"][0]["predicted_by"] == "head"
    assert "stale" in notices(pool)["stand_in"]["message"]


@pytest.mark.parametrize("service", ["embedded"], indirect=True)
def test_a_job_keeps_the_times_of_its_phases_while_it_runs_and_once_cancelled(new_pool, monkeypatch):
    def endless(*_, monitor, **__):
        while True:
            monitor.tick()
            time.sleep(0.01)

    monkeypatch.setattr("nextpick_worker.jobs.selection.select", endless)
    pool = new_pool()
    pool.upload(blobs(50))
    job = pool.start_job()
    path = f"/jobs/{job['id']}"
    try:
        wait_until(lambda: "load" in ok(pool.http.get(f"{path}?wait=0.1"))["timings"]["phases"], "a phase")
    finally:
        cancelled = ok(pool.http.post(f"{path}/cancel"))
    assert (cancelled["state"], "load" in cancelled["timings"]["phases"]) == ("cancelled", True)
