import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import blobs, ok, refused


@pytest.fixture
def ranked(new_pool):
    """A pool whose live ranking is i0, i1, ..."""

    def make(count, batch_size=100, **settings):
        pool = new_pool(**settings)
        pool.upload([{"id": f"i{n}", "score": -n, "data": {"text": f"text {n}"}} for n in range(count)])
        pool.run_job(strategy="score", batch_size=batch_size)
        return pool

    return make


def test_a_poll_tops_holdings_up(ranked, http):
    pool = ranked(6)
    assert pool.take(limit=2) == ["i0", "i1"]
    assert pool.get()["counts"]["leased"] == 0
    first = pool.next("a", 2)["data"]
    assert first[0]["data"] == {"text": "text 0"}
    assert pool.next("a", 2)["data"] == first
    assert pool.take("b") == ["i2"]
    pool.label({"i0": "x"}, "a")
    assert pool.take("a", 2) == ["i1", "i3"]
    assert pool.get()["counts"]["leased"] == 3
    assert http.get("/queries/next", params={"pool": pool.name}).headers["cache-control"] == "no-store"


def test_the_last_items_then_exhausted(ranked):
    pool = ranked(3, batch_size=5)
    assert pool.take("a", 5) == ["i0", "i1", "i2"]
    pool.label(dict.fromkeys(["i0", "i1", "i2"], "x"))
    empty = {"data": [], "reason": "exhausted", "retry_after_seconds": 60}
    assert pool.next("a") == empty | {"goal_reached": False, "notices": []}
    assert pool.picks() == []


def test_an_abandoned_item_comes_back(ranked):
    pool = ranked(1, lease_seconds=600)
    assert pool.take("a") == ["i0"]
    assert pool.next("b")["reason"] == "all_leased"
    assert pool.picks(strategy="score") == []
    ok(pool.patch(lease_seconds=0.01))
    pool.act("renew", "a", "i0")
    ok(pool.patch(lease_seconds=600))
    time.sleep(0.05)
    assert pool.take("b") == ["i0"]
    assert pool.act("renew", "a", "i0")["lost"] == ["i0"]
    assert pool.label({"i0": "late"}, "a")["recorded"] == 1
    assert pool.next("b")["reason"] == "exhausted"


def test_release_and_renew_touch_only_ones_own(ranked):
    pool = ranked(3)
    [held] = pool.next("a")["data"]
    assert pool.act("release", "b", "i0") == {"released": []}
    assert pool.act("renew", "a", "i0")["renewed"] == ["i0"]
    assert pool.next("a")["data"][0]["lease_expires_at"] > held["lease_expires_at"]
    assert pool.act("release", "a", "i0") == {"released": ["i0"]}
    assert pool.take("b") == ["i0"]


def test_a_skipped_item_goes_to_others_and_then_retires(ranked):
    pool = ranked(2, max_skips=2)
    pool.take("a")
    for _ in range(2):
        assert pool.act("skip", "a", "i0")["retired"] == []
    pool.run_job(strategy="score")
    assert (pool.take("a", 2), pool.take("b")) == (["i1"], ["i0"])
    assert pool.act("skip", "b", "i0")["retired"] == ["i0"]
    pool.label({"i1": "x"})
    assert pool.picks(strategy="score") == []
    assert pool.next("c")["reason"] == "exhausted"


def test_a_new_ranking_does_not_hand_out_what_is_held(ranked):
    pool = ranked(4)
    pool.take("a", 2)
    job = pool.run_job(strategy="score")
    assert job["diagnostics"]["pool"] == {"candidates": 2, "labelled": 0, "pending": 2}
    assert (pool.take("b", 4), pool.take("a", 4)) == (["i2", "i3"], ["i0", "i1"])


def test_without_auto_select_a_dry_ranking_needs_a_job(ranked):
    pool = ranked(3, batch_size=1)
    pool.label({"i0": "x"})
    assert pool.next("a")["reason"] == "needs_job"


def test_a_failed_job_is_reported_and_the_last_ranking_stays(ranked):
    pool = ranked(3, batch_size=1)
    ok(pool.patch(probability_source="caller"))
    job = pool.finish(pool.start_job(strategy="margin"))
    assert job["state"] == "failed"
    assert "no probabilities" in job["error"]
    assert pool.take("a") == ["i0"]
    assert pool.next("b")["reason"] == "failed"


def test_a_callers_failed_job_does_not_hold_the_loop_up(new_pool):
    pool = new_pool(auto_select=True, batch_size=4, strategy="random")
    pool.upload(blobs(20))
    pool.take("a", wait=120)
    assert pool.finish(pool.start_job(strategy="score"))["state"] == "failed"
    pool.take("a", 4)
    assert pool.take("b", wait=120)


def test_an_earlier_job_that_is_still_to_come_counts_as_computing(new_pool, http):
    pool = new_pool(queue="unserved")
    pool.upload(blobs(3))
    for job, reason in zip(
        [pool.start_job(), pool.start_job()][::-1], ["computing", "needs_job"], strict=True
    ):
        ok(http.post(f"/jobs/{job['id']}/cancel"))
        assert pool.next("a")["reason"] == reason


def test_the_loop_runs_itself_to_the_end(new_pool):
    pool = new_pool(auto_select=True, batch_size=6)
    pool.upload(blobs(30))
    seen = []
    while items := pool.take("a", 2, wait=60):
        seen += items
        pool.label({item: str(int(item[1:]) % 3) for item in items}, "a")
    assert sorted(seen) == sorted(f"i{n}" for n in range(30))
    assert pool.next("a")["reason"] == "exhausted"
    assert pool.get()["ranking"]["round"] >= 5


def test_skipping_a_whole_ranking_brings_other_items(new_pool):
    pool = new_pool(auto_select=True, batch_size=2, strategy="random")
    pool.upload(blobs(5))
    seen = []
    while items := pool.take("a", 2, wait=60):
        seen += pool.act("skip", "a", *items)["skipped"]
    assert len(seen) == len(set(seen)) == 5
    assert (pool.next("a")["reason"], len(pool.take("b", 5))) == ("exhausted", 5)


def test_a_filter_that_is_used_up_starts_no_endless_jobs(new_pool, http):
    pool = new_pool(auto_select=True, filter={"lang": "en"})
    pool.upload([item | {"metadata": {"lang": "de" if n else "en"}} for n, item in enumerate(blobs(4))])
    pool.label(dict.fromkeys(pool.take("a", 4, wait=60), "x"))
    assert pool.next("a", wait=60)["reason"] == "exhausted"
    jobs = ok(http.get("/jobs", params={"pool": pool.name}))["data"]
    assert pool.next("a")["reason"] == "exhausted"
    assert ok(http.get("/jobs", params={"pool": pool.name}))["data"] == jobs


def test_200_pollers_get_no_duplicate_and_no_error(ranked, service):
    pool = ranked(700, batch_size=700)
    together = threading.Barrier(200)

    def annotate(number):
        query = {"pool": pool.name, "annotator": f"annotator-{number}", "limit": 2}
        with service.client(verify=False) as http:
            together.wait()
            first = [item["id"] for item in ok(http.get("/queries/next", params=query))["data"]]
            ok(http.post(f"{pool.path}/labels", json={"labels": [{"id": first[0], "label": "x"}]}))
            second = [item["id"] for item in ok(http.get("/queries/next", params=query))["data"]]
        assert second[0] == first[1]
        return [*first, second[1]]

    with ThreadPoolExecutor(200) as threads:
        handed = [item for items in threads.map(annotate, range(200)) for item in items]
    assert len(handed) == len(set(handed)) == 600
    assert pool.get()["counts"] == {
        "items": 700,
        "labelled": 200,
        "leased": 400,
        "remaining": 500,
        "machine_labelled": 0,
    }


def test_concurrent_retries_of_one_annotator_agree(ranked):
    pool = ranked(60)
    with ThreadPoolExecutor(8) as threads:
        for round in range(5):
            answers = list(threads.map(lambda _, name=f"a{round}": pool.take(name, 3), range(8)))
            assert answers == [answers[0]] * 8


def test_bad_polls(ranked, http):
    pool = ranked(1)
    refused(http.get("/queries/next", params={"pool": "nowhere"}), 404, "pool_not_found")
    assert (
        refused(http.get(f"/queries/next?pool={pool.name}&user=a"), 422, "unknown_field")["field"] == "user"
    )
    assert (
        refused(http.get(f"/queries/next?pool={pool.name}&limit=0"), 422, "invalid_request")["field"]
        == "limit"
    )
    skip = {"pool": pool.name, "annotator": "a", "ids": ["i0", "nowhere"]}
    assert refused(http.post("/queries/skip", json=skip), 422, "unknown_item")["item"] == "nowhere"
    assert pool.take("a") == ["i0"]
