"""Every figure is about a stored version of the learner, and all who show it agree."""

import csv
import io

import numpy as np
import pytest

from tests.insights.pools import fresh, in_arm
from tests.support.api import ok


@pytest.fixture
def service(embedded):
    return embedded


def rings(count, start=0):
    """No linear model can tell the inner class from the outer."""
    points = np.random.default_rng(start).normal(size=(count, 2))
    items = [{"id": f"i{start + n}", "embedding": point} for n, point in enumerate(points.tolist())]
    return items, {item["id"]: "in" if np.hypot(*item["embedding"]) < 1.18 else "out" for item in items}


def label_batch(pool, truth, size):
    results = pool.results(pool.run_job(strategy="random", batch_size=size))
    pool.label({result["id"]: truth[result["id"]] for result in results})
    return results


def export(pool, **query):
    answer = pool.http.get(f"{pool.path}/export", params={"wait": 60} | query)
    return answer.headers, list(csv.DictReader(io.StringIO(answer.text)))


def test_the_report_the_goal_the_cards_and_the_export_agree_through_an_upload(new_pool):
    pool, (items, truth) = new_pool(classes=["in", "out"], holdout_share=0.3), rings(500)
    pool.upload(items)
    label_batch(pool, truth, 70)
    pool.finish(ok(pool.post("/models", {})))
    label_batch(pool, truth, 80)
    report = fresh(pool, "/report")
    newest, first = pool.get("/models")["data"]
    assert (report["model"], report["accuracy"]["value"]) == (newest["version"], newest["accuracy"])
    assert report["accuracy"]["value"] > 0.85 > 0.7 > report["baseline"]["accuracy"]
    assert first["holdout_labels"] == newest["holdout_labels"] == report["holdout"]["labelled"] == 45

    headers, rows = export(pool, predictions=True)
    assert headers["X-Predictions-Model"] == f"model {newest['version']}"
    assert np.mean([row["prediction"] == truth[row["id"]] for row in rows if not row["label"]]) > 0.85
    assert sum(row["split"] == "test" for row in rows) == 45

    ok(pool.patch(goal={"kind": "model", "accuracy": 0.999}))
    step = pool.run_job()
    assert step["kind"] == "goal"
    assert (
        step["id"]
        == ok(pool.http.get("/jobs", params={"pool": pool.name, "kind": "select"}))["data"][0]["id"]
    )
    figures = pool.get("/goal")["model"]
    assert [figures[name] for name in ("model", "accuracy", "curve")] == [
        report[name] for name in ("model", "accuracy", "curve")
    ]

    for start in (500, 800):
        more, answers = rings(300, start)
        truth |= answers
        pool.upload(more)
    later = fresh(pool, "/report")
    assert (later["model"], later["accuracy"]["value"]) == (
        report["model"],
        pytest.approx(newest["accuracy"]),
    )
    assert later["accuracy"]["low"] < 0.5
    [job] = ok(pool.http.get("/jobs", params={"pool": pool.name, "kind": "report", "limit": 1}))["data"]
    assert "train" not in job["timings"]["phases"]
    assert len(in_arm(pool.results(pool.run_job(batch_size=50)), "holdout")) == 30


def notices():
    """Sixty texts, each four times, whose labels are coin tosses."""
    rng = np.random.default_rng(0)
    vectors, labels = rng.normal(size=(60, 16)).tolist(), rng.choice(["keep", "drop"], 60).tolist()
    items = [{"id": f"m{n}-{copy}", "embedding": vectors[n]} for copy in range(4) for n in range(60)]
    return items, {item["id"]: labels[at % 60] for at, item in enumerate(items)}


def original(item):
    return item["id"].split("-")[0]


def test_copies_are_asked_last_and_fall_on_one_side(new_pool):
    pool, (items, truth) = new_pool(holdout_share=0.5), notices()
    pool.upload(items)
    assert len({original(result) for result in label_batch(pool, truth, 40)}) == 40
    while pool.get()["counts"]["remaining"]:
        label_batch(pool, truth, 200)
    pool.upload([item | {"id": item["id"] + "-again", "label": truth[item["id"]]} for item in items[:60]])
    pool.run_job()
    rows = export(pool)[1]
    train, test = ({original(row) for row in rows if row["split"] == side} for side in ("train", "test"))
    assert (len(train | test), train & test) == (60, set())
    accuracy = fresh(pool, "/report")["accuracy"]
    assert accuracy["low"] < 0.5 < accuracy["high"] < 0.9


def test_cross_validation_keeps_copies_together(new_pool):
    pool, (items, truth) = new_pool(), notices()
    pool.upload([item | {"label": truth[item["id"]]} for item in items])
    pool.finish(ok(pool.post("/models", {})))
    [model] = pool.get("/models")["data"]
    assert (model["measured_by"], model["accuracy"] < 0.7) == ("cross_validation", True)
    assert "split" not in export(pool)[1][0]


def test_a_ranking_goes_before_a_report(new_pool, service):
    pool, (items, truth) = new_pool(classes=["in", "out"]), rings(60)
    pool.upload(items)
    pool.label(dict(list(truth.items())[:20]))
    with service.paused():
        report, ranking = pool.get("/report")["job"], pool.start_job()
    ranked, reported = pool.finish(ranking), pool.finish({"id": report})
    assert ranked["started_at"] < reported["started_at"]


@pytest.mark.parametrize("labels", ["uploaded", "before the holdout", "on copies"])
def test_one_figure_has_one_sample_size_and_one_method(new_pool, labels):
    items, truth = notices() if labels == "on copies" else rings(150)
    pool = new_pool(holdout_share=0 if labels == "before the holdout" else 0.5)
    pool.upload([item | ({"label": truth[item["id"]]} if labels == "uploaded" else {}) for item in items])
    if labels == "before the holdout":
        label_batch(pool, truth, 60)
        ok(pool.patch(holdout_share=0.5))
    while pool.get()["counts"]["remaining"]:
        label_batch(pool, truth, 200)
    report = fresh(pool, "/report")
    card = pool.get("/models")["data"][0]
    ok(pool.patch(goal={"kind": "model"}))
    pool.run_job()
    size = report["holdout"]["labelled"]
    assert size == card["holdout_labels"] == pool.get("/goal")["model"]["holdout_labels"]
    assert size == sum(one["holdout"] for one in report["classes"]) >= 20
    assert card["measured_by"] == "holdout"
