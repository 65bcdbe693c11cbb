import numpy as np

from nextpick_engine.evaluation import sampling
from tests.insights.pools import filled, fresh, in_arm, label_round, label_truly
from tests.support.api import blobs, ok, refused


def line(count, seed=0):
    return [f"i{row}" for row in np.argsort(sampling.random_keys(seed, "holdout", count))]


def trained_on(pool):
    return pool.run_job(strategy="random", batch_size=1)["diagnostics"]["pool"]["labelled"]


def test_the_holdout_is_the_head_of_its_line_whatever_the_strategy_wants(new_pool):
    pool = new_pool(holdout_share=0.2, control_share=0.1, seed=5, batch_size=20)
    # The strategy wants nothing more than the holdout's items.
    pool.upload(
        [{"id": f"i{n}", "score": -key} for n, key in enumerate(sampling.random_keys(5, "holdout", 200))]
    )
    results = [result for _ in range(4) for result in label_round(pool, 13, strategy="score")]
    assert in_arm(results, "holdout") == line(200, seed=5)[:10]
    assert len(in_arm(results, "control")) == 5
    origins = {label["id"]: label["origin"]["arm"] for label in pool.get("/labels")["data"]}
    assert {item for item, arm in origins.items() if arm == "holdout"} == set(line(200, seed=5)[:10])


def test_a_holdout_item_is_never_trained_on_or_pre_labelled(new_pool):
    pool = filled(new_pool, 60, holdout_share=0.5, batch_size=12)
    label_round(pool, 12)
    job = pool.run_job(strategy="margin")
    offered = pool.next(limit=12)["data"]
    drawn = in_arm(offered, "holdout")
    assert len(drawn) == 6
    assert all((item["prediction"] is None) == (item["id"] in drawn) for item in offered)
    assert job["diagnostics"]["pool"]["labelled"] == 6

    ok(pool.patch(holdout_share=0))
    assert trained_on(pool) == 6
    label_truly(pool, drawn)
    assert trained_on(pool) == 6
    pool.label({drawn[0]: None})
    assert drawn[0] not in pool.picks(strategy="random", ids=[drawn[0]])
    label_truly(pool, drawn[:1])
    assert trained_on(pool) == 6
    assert fresh(pool, "/report")["holdout"]["labelled"] == 12
    refused(pool.post("/similar", {"ids": drawn[:1]}), 422, "holdout_item")


def test_the_holdout_is_topped_up_as_items_arrive(new_pool):
    pool = filled(new_pool, 100, holdout_share=0.5, batch_size=40)
    old = in_arm(label_round(pool, 40), "holdout")
    pool.upload(blobs(300)[100:])
    report = fresh(pool, "/report")
    assert report["holdout"]["waiting"] > 3
    assert "no sample yet of 67%" in report["warnings"][0]
    assert report["accuracy"]["low"] < 1 / 3 < report["accuracy"]["value"] == 1
    new = in_arm(label_round(pool, 100, batch_size=100), "holdout")
    assert {*old, *new} == set(line(300)[:70])
    assert fresh(pool, "/report")["warnings"] == []


def test_every_item_gets_its_turn(new_pool):
    pool = filled(new_pool, 30, holdout_share=0.3, control_share=0.2, batch_size=20, seed=1)
    assert [len(label_round(pool, 20)) for _ in range(2)] == [20, 10]
    assert pool.next()["reason"] == "exhausted"


def test_a_job_keeps_to_its_ids_and_its_budget(new_pool):
    pool = filled(new_pool, 60, holdout_share=0.25)
    job = pool.run_job(strategy="random", ids=[line(60)[0], line(60)[-1]])
    assert [result["id"] for result in pool.results(job)] == line(60)[-1:]
    assert "reserved for the holdout" in job["warnings"][0]
    results = pool.results(pool.run_job(strategy="random", params={"budget": 12}))
    assert (len(results), len(in_arm(results, "holdout"))) == (12, 3)


def test_a_label_that_comes_after_the_next_ranking_keeps_its_origin(new_pool):
    pool = filled(new_pool, 9)
    job = pool.run_job(strategy="random", ids=["i1"])
    pool.run_job(strategy="random", ids=["i2"])
    label_truly(pool, ["i1"])
    assert pool.get("/labels")["data"][0]["origin"]["job"] == job["id"]
