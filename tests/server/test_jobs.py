import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from nextpick_engine.catalog import STRATEGIES
from tests.support.api import ApiPool, blobs, npz, ok, refused
from tests.support.servers import wait_until


@pytest.fixture
def pool(new_pool):
    pool = new_pool(classes=["0", "1", "2"])
    extras = ({"score": n, "metadata": {"year": 2000 + n, "tags": [f"t{n % 2}"]}} for n in range(60))
    pool.upload([item | extra for item, extra in zip(blobs(60), extras, strict=True)])
    return pool


def test_a_job_reports_what_it_did(pool, http):
    pool.label({f"i{n}": n % 3 for n in range(6)})
    request = {"pool": pool.name, "strategy": "dw-mala", "params": {"alpha": 0.5}, "batch_size": 5}
    response = http.post("/jobs", json=request)
    assert response.status_code == 202
    job = pool.finish(ok(http.get(response.headers["location"])))
    assert (job["state"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert (job["params"]["alpha"], job["params"]["space"]) == (0.5, "embedding")
    assert {"load", "mala", "kde", "diversity", "select", "save"} <= job["timings"]["phases"].keys()
    assert job["diagnostics"]["mala"]
    results = pool.results(job)
    assert [result["rank"] for result in results] == [1, 2, 3, 4, 5]
    assert all(result["explanation"]["reason"] for result in results)
    assert pool.take(limit=9) == [result["id"] for result in results]
    assert ok(http.get(f"/jobs/{job['id']}/results?limit=2&cursor=2"))["data"] == results[2:4]

    timings = ok(http.get("/timings", params={"pool": pool.name}))["data"]
    kde = next(row for row in timings if row["phase"] == "kde")
    assert (kde["strategy"], kde["count"], kde["max_seconds"]) == (
        "dw-mala",
        1,
        job["timings"]["phases"]["kde"],
    )
    samples = [
        sample
        for family in text_string_to_metric_families(http.get("/metrics").text)
        for sample in family.samples
    ]
    labels = {"pool": pool.name, "strategy": "dw-mala", "phase": "kde"}
    assert [s.value for s in samples if (s.name, s.labels) == ("nextpick_job_seconds_sum", labels)] == [
        kde["max_seconds"]
    ]


def test_the_whole_catalog_is_reachable(pool, http):
    pool.label({f"i{n}": n % 3 for n in range(9)})
    listed = ok(http.get("/strategies"))["data"]
    assert [entry["name"] for entry in listed] == list(STRATEGIES)
    for entry in listed:
        assert "budget" in entry["params"]["properties"]
        if "classification" in entry["tasks"]:
            picks = pool.picks(strategy=entry["name"], batch_size=4)
            assert len(set(picks) - pool.labels().keys()) == 4, entry["name"]


@pytest.mark.parametrize(
    ("request_", "code", "field"),
    [
        ({"strategy": "best"}, "unknown_strategy", "strategy"),
        ({"params": {"alhpa": 1}}, "unknown_parameter", "params.alhpa"),
        ({"strategy": "dw-mala", "params": {"alpha": 2}}, "invalid_parameter", "params.alpha"),
        ({"strategy": "dw-mala", "params": {"alpha": True}}, "invalid_parameter", "params.alpha"),
        ({"batch_size": 10_001}, "invalid_request", "batch_size"),
        ({"batchsize": 1}, "unknown_field", "batchsize"),
        ({"ids": ["nowhere"]}, "unknown_item", "ids"),
    ],
)
def test_a_bad_request_makes_no_job(pool, http, request_, code, field):
    assert refused(http.post("/jobs", json={"pool": pool.name} | request_), 422, code)["field"] == field
    assert ok(http.get("/jobs", params={"pool": pool.name}))["data"] == []


def test_a_malformed_filter_is_told_the_forms(pool):
    for condition in ({"ge": 2024}, {"not_in": 3}, list(range(1001))):
        answer = pool.http.post("/jobs", json={"pool": pool.name, "filter": {"year": condition}})
        problem = refused(answer, 422, "invalid_request")
        assert problem["field"] == "filter.year"
        assert all(word in problem["detail"] for word in ("1,000", "gte", "not_in"))


def test_filters_ids_balance_and_budget(pool):
    recent_odd = {"year": {"gte": 2054, "not_in": [2057]}, "tags": "t1"}
    assert pool.picks(strategy="score", filter=recent_odd) == ["i59", "i55"]
    assert pool.picks(strategy="score", filter={"year": [2001, 2002, 2003]}, ids=["i1", "i3", "i9"]) == [
        "i3",
        "i1",
    ]
    assert "'yaer'" in pool.run_job(filter={"yaer": 2001})["warnings"][0]
    pool.upload([{"id": "i0", "metadata": {"tags": ["rare"]}}, {"id": "i59", "cost": 2}])
    assert sorted(pool.picks(strategy="score", batch_size=3, params={"balance_by": "metadata.tags"})) == [
        "i0",
        "i58",
        "i59",
    ]
    picks = pool.picks(strategy="score", params={"budget": 4})
    assert len(picks) + ("i59" in picks) == 4


def test_a_job_says_how_it_managed_without_labels(pool):
    job = pool.run_job(strategy="entropy", batch_size=5)
    assert job["result_count"] == 5
    assert "random" in " ".join(job["warnings"])


def test_stale_or_missing_probabilities_give_way_to_the_head(pool):
    def source():
        job = pool.run_job(strategy="margin", batch_size=1)
        return job["diagnostics"]["probabilities"], " ".join(job["warnings"])

    pool.label({f"i{n}": n % 3 for n in range(3)})
    fresh = [{"id": f"i{n}", "probabilities": [0.2, 0.3, 0.5]} for n in range(60)]
    pool.upload(fresh[:59])
    assert source() == ("head", "The probabilities are missing for 1 items, so the built-in head stands in.")
    pool.upload(fresh[59:])
    assert source() == ("caller", "")
    pool.label({f"i{n}": n % 3 for n in range(20)})
    assert source()[0] == "head"
    ok(pool.patch(probability_source="caller"))
    assert source() == ("caller", "The probabilities are stale: they came at 3 labels, and there are 20 now.")


def test_a_job_reads_the_pool_as_it_was(pool, http):
    slow = start_slow_job(pool)
    early = pool.start_job(strategy="score", batch_size=2, filter={"year": {"gt": 2000}})
    pool.upload([{"id": "i0", "score": 1000}, {"id": "i58", "metadata": {}}], "replace")
    pool.label({"i59": 2})
    ok(http.post(f"/jobs/{slow['id']}/cancel"))
    assert [result["id"] for result in pool.results(pool.finish(early))] == ["i59", "i58"]
    assert pool.take(limit=5) == ["i58"]
    assert pool.picks(strategy="score") == ["i0", "i58"]


def start_slow_job(pool):
    """Keeps the only worker busy for minutes, unless it is cancelled."""
    other = type(pool)(pool.http)
    ok(
        other.post(
            "/snapshots",
            **npz(ids=np.arange(20_000), embeddings=np.random.default_rng(0).random((20_000, 64))),
        )
    )
    job = other.start_job(strategy="dw-mala", params={"samples": 200_000}, batch_size=10_000)
    wait_until(lambda: ok(pool.http.get(f"/jobs/{job['id']}"))["progress"] > 0, "progress")
    return job


def test_cancelling(pool, http):
    running, queued = start_slow_job(pool), pool.start_job()
    for job in (queued, running):
        assert ok(http.post(f"/jobs/{job['id']}/cancel"))["state"] == "cancelled"
    done = pool.run_job()
    assert ok(http.post(f"/jobs/{done['id']}/cancel"))["state"] == "succeeded"
    assert ok(http.get(f"/jobs/{running['id']}"))["state"] == "cancelled"
    refused(http.get(f"/jobs/{running['id']}/results"), 409, "no_results")
    listed = ok(
        http.get("/jobs", params={"pool": pool.name, "state": "cancelled", "since": queued["created_at"]})
    )
    assert [job["id"] for job in listed["data"]] == [queued["id"]]


def test_only_new_chunks_are_fetched(pool):
    def fetched():
        return pool.run_job(batch_size=2)["diagnostics"]["chunks_fetched"]

    assert fetched() == 1
    pool.label({"i0": 0})
    assert fetched() == 0
    pool.upload([{"id": "late", "embedding": [0] * 8}])
    assert fetched() == 1


def test_both_set_ups_give_the_same_ranking(embedded, production):

    rankings = []
    for service in (embedded, production):
        with service.client() as http:
            pool = ApiPool(http)
            pool.upload(blobs(200))
            pool.label({f"i{n}": n % 3 for n in range(9)})
            rankings.append(
                [pool.picks(strategy=name, batch_size=10, seed=3) for name in ("auto", "dw-mala")]
            )
    assert rankings[0] == rankings[1]


def test_jobs_without_a_seed_follow_from_their_pools(new_pool):
    def seeds(pool):
        pool.upload(blobs(5))
        return [pool.run_job(strategy="random")["seed"] for _ in range(3)]

    first, same, other = (seeds(new_pool(seed=seed)) for seed in (0, 0, 1))
    assert first == same
    assert len({*first, *other}) == 6
