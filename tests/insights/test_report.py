import pytest

from tests.insights.pools import filled, fresh, in_arm, label_round, label_truly, truth
from tests.support.api import blobs, ok, refused


def jobs(pool, kind):
    return ok(pool.http.get("/jobs", params={"pool": pool.name, "kind": kind}))["data"]


def test_accuracy_comes_from_the_holdout_alone_and_follows_the_classes(new_pool):
    pool = filled(new_pool, 300, holdout_share=0.3, control_share=0.2)
    label_truly(pool, ["i0", "i1", "i2"])
    holdout = in_arm(label_round(pool, 100), "holdout")
    wrong = [item for item in holdout if truth(item) == "a"][:3]
    pool.label(dict.fromkeys(wrong, "b"))
    report = fresh(pool, "/report")
    assert (report["labels"], report["holdout"]["labelled"]) == (73, 30)
    assert report["accuracy"] == report["curve"][-1]["accuracy"]
    assert report["accuracy"]["low"] < report["accuracy"]["value"] == 0.9 < report["accuracy"]["high"]
    a, b, _ = report["classes"]
    assert (a["recall"]["value"], a["confused_with"], b["confused_with"]) == (1, None, "a")
    assert b["recall"]["value"] == pytest.approx(1 - 3 / b["holdout"])
    assert report["control"]["labels"] >= 23
    assert (report["control"]["verdict"], report["stopping"]["advice"]) == ("unclear", "too_early")

    ok(pool.post("/classes", {"rename": {"a": "z"}}))
    early = pool.get("/report")["result"]
    assert early is None or early["classes"][0]["name"] == "z"
    assert fresh(pool, "/report")["curve"] == report["curve"]
    ok(pool.post("/classes", {"rename": {"z": "b"}}))
    merged = fresh(pool, "/report")
    assert ([entry["name"] for entry in merged["classes"]], merged["accuracy"]["value"]) == (["b", "c"], 1)


def test_without_a_holdout_nothing_is_claimed(new_pool):
    pool = filled(new_pool, 30)
    assert fresh(pool, "/report")["labels"] == 0
    label_truly(pool, [f"i{n}" for n in range(10)])
    report = fresh(pool, "/report")
    assert (report["accuracy"], report["curve"], report["control"]) == (None, [], None)
    assert report["stopping"]["code"] == "no_holdout"
    counts = [(one["name"], one["labelled"], one["instances"]) for one in pool.get("/classes")["data"]]
    assert counts == [("a", 4, 4), ("b", 3, 3), ("c", 3, 3)]


def test_reading_a_view_never_floods_the_queue(new_pool):
    pool = filled(new_pool, 9, queue="nobody")
    views = [pool.get("/report", wait=wait) for wait in (0, 0.05, 0)]
    label_truly(pool, ["i0"])
    views.append(pool.get("/report"))
    [job] = jobs(pool, "report")
    assert all((view["result"], view["stale"], view["job"]) == (None, True, job["id"]) for view in views)
    refused(pool.http.get(f"{pool.path}/export?predictions=true&wait=0"), 409, "computing")
    ok(pool.http.post(f"/jobs/{job['id']}/cancel"))
    assert pool.get("/report", wait=60)["error"] == "The job was cancelled."
    ok(pool.http.delete(pool.path))


def test_a_current_view_starts_no_job(new_pool):
    pool = filled(new_pool, 9)
    assert fresh(pool, "/report") == fresh(pool, "/report") == pool.get("/report")["result"]
    assert len(jobs(pool, "report")) == 1


def test_a_pool_that_can_have_no_report_says_why(new_pool):
    pool = new_pool()
    pool.upload([{"id": "bare"}])
    assert "embeddings" in pool.get("/report", wait=60)["error"]
    assert not jobs(pool, "report")
    other = new_pool(task="detection")
    other.upload(blobs(3))
    refused(other.http.get(f"{other.path}/report"), 409, "unsupported_task")
