"""Which version answers: take-over, promotion, pruning, erasure and a trickle of labels."""

import json
from contextlib import closing

import pytest
import sqlalchemy as sa

from nextpick_server.core import tables
from nextpick_server.core.db import Database
from nextpick_server.store import models as model_store
from nextpick_server.work import live_model, training
from tests.goals.pools import GoalPool
from tests.support.api import ApiPool, blobs, ok, refused

NAMES = "abc"
NEW = blobs(30, seed=1)
TRUTH = [NAMES[n % 3] for n in range(30)]


@pytest.fixture
def local(embedded):
    with embedded.client() as http:
        yield lambda **settings: ApiPool(http, **settings)


@pytest.fixture
def db(embedded):
    with closing(Database(embedded.database_url)) as opened:
        yield opened


def label(pool, numbers, shift=0):
    pool.label({f"i{n}": NAMES[(n + shift) % 3] for n in numbers})


def train(pool):
    job = pool.finish(ok(pool.post("/models", {})))
    assert job["state"] == "succeeded", job["error"]
    return versions(pool)[job["diagnostics"]["model"]]


def versions(pool):
    return {model["version"]: model for model in pool.get("/models")["data"]}


def answers(pool):
    answer = ok(pool.post("/predict", {"items": NEW}))
    return answer["model"], [item["label"] for item in answer["data"]]


def trained(pool, labels=45):
    pool.upload(blobs(480))
    label(pool, range(labels))
    assert train(pool)["live"]
    return pool


def await_training(pool):
    pool.finish(ok(pool.http.get("/jobs", params={"pool": pool.name, "kind": "train"}))["data"][0])


@pytest.mark.parametrize("wrong", [range(45, 240), range(45)], ids=["added", "overwritten"])
def test_a_bad_import_waits_without_a_holdout(local, wrong):
    pool = trained(local())
    label(pool, wrong, shift=1)
    bad = train(pool)
    assert not bad["live"]
    assert "clearly worse than model 1" in bad["waiting"]
    assert "45 labels that the live model had" in bad["waiting"]
    assert answers(pool) == (1, TRUTH)


def with_holdout(create, shift=0, **settings):
    pool = create(holdout_share=0.4, strategy="random", batch_size=100, **settings)
    pool.upload(blobs(100))
    pool.run_job()
    pool.take(limit=100)
    label(pool, range(100), shift)
    assert train(pool)["measured_by"] == "holdout"
    return pool


def test_a_bad_import_waits_even_when_it_overwrites_the_holdout(new_pool):
    pool = with_holdout(new_pool)
    label(pool, range(100), shift=1)
    assert "as they were labelled when the live model was trained" in train(pool)["waiting"]
    assert answers(pool) == (1, TRUTH)
    ok(pool.post("/erasures", {"ids": ["i0"]}))
    await_training(pool)
    sure = ok(pool.post("/predict", {"items": NEW, "max_error": 0.2}))
    assert (sure["model"], [item["label"] for item in sure["data"]]) == (3, TRUTH)


def test_the_report_says_when_its_model_is_not_the_live_one(local):
    pool = with_holdout(local)
    label(pool, range(100), shift=1)
    warning = f"This is about model 2, but model 1 is live. {train(pool)['waiting']}"
    assert warning in pool.get("/report", wait=60)["result"]["warnings"]


def test_a_holdout_that_came_after_the_live_version_does_not_hide_a_bad_import(local):
    pool = local(holdout_share=0.4, strategy="random", batch_size=100)
    pool.upload(blobs(100))
    pool.run_job()
    offered = pool.next(limit=100)["data"]
    label(pool, [int(item["id"][1:]) for item in offered if not item["holdout"]])
    train(pool)
    label(pool, range(100), shift=1)
    bad = train(pool)
    assert (bad["measured_by"], "out of fold" in bad["waiting"]) == ("holdout", True)


def test_what_an_expert_corrects_holds_no_version_back(local):
    pool = with_holdout(local, shift=1, experts=["expert"])
    pool.label({f"i{n}": NAMES[n % 3] for n in range(100)}, "expert")
    assert train(pool)["live"]


def test_a_bad_import_waits_even_when_it_outnumbers_the_holdout(local):
    pool = with_holdout(local)
    pool.upload([item | {"label": NAMES[(n + 1) % 3]} for n, item in enumerate(blobs(480))][100:])
    # Reading the report stores a version too.
    reported = pool.get("/report", wait=60)["result"]["model"]
    assert "items of the holdout" in versions(pool)[reported]["waiting"]
    assert answers(pool) == (1, TRUTH)


def test_a_version_from_an_earlier_release_is_defended_too(local, db):
    pool = trained(local())
    with db.write() as conn:
        own = sa.select(tables.pools.c.id).where(tables.pools.c.name == pool.name).scalar_subquery()
        conn.execute(
            tables.models.update().where(tables.models.c.pool_id == own).values(training_labels=None)
        )
    label(pool, range(45, 240), shift=1)
    assert "clearly worse" in train(pool)["waiting"]


@pytest.mark.parametrize("has_holdout", [False, True])
def test_renaming_classes_makes_no_model_worse(local, has_holdout):
    pool = with_holdout(local) if has_holdout else trained(local())
    ok(pool.post("/classes", {"rename": {"a": "b", "b": "a"}}))
    assert train(pool)["live"]


def test_a_promoted_version_stays_until_it_is_released(new_pool):
    pool = trained(new_pool())
    assert train(pool)["live"]
    assert ok(pool.post("/models/1/promote"))["promoted"]
    assert ok(pool.post("/models/1/release"))["version"] == 1, "What was rolled back must not return."
    ok(pool.post("/models/1/promote"))
    assert "promoted by hand" in train(pool)["waiting"]
    assert answers(pool)[0] == 1
    refused(pool.http.delete(f"{pool.path}/models/1"), 409, "model_live")
    refused(pool.post("/models/2/release"), 409, "model_not_live")
    refused(pool.post("/models/9/promote"), 404, "model_not_found")
    assert ok(pool.post("/models/1/release"))["version"] == answers(pool)[0] == 3
    ok(pool.post("/models/2/promote"))
    ok(pool.http.delete(f"{pool.path}/models/3"))
    refused(pool.post("/predict", {"items": [], "model": 3}), 404, "model_not_found")
    assert train(pool)["version"] == 4


def test_pruning_spares_the_live_version(local, monkeypatch):
    monkeypatch.setattr(live_model, "KEPT_VERSIONS", 2)
    pool = trained(local(), labels=6)
    ok(pool.post("/models/1/promote"))
    for _ in range(live_model.KEPT_VERSIONS + 1):
        train(pool)
    assert list(versions(pool)) == [4, 3, 1]


def test_pruning_spares_the_model_that_a_certificate_rests_on(embedded, monkeypatch):
    with embedded.client() as http:
        pool = GoalPool(http, {"kind": "finish", "max_error": 0.1}, 300)
        assert pool.work(limit=40)
        certified = pool.goal()["finish"]["certificate"]["model"]
        newer = [train(pool)["version"] for _ in range(2)]
        monkeypatch.setattr(live_model, "KEPT_VERSIONS", 1)
        ok(pool.post(f"/models/{newer[1]}/promote"))
        assert list(versions(pool)) == [newer[1], certified]


def test_a_trickle_of_labels_and_corrections_stores_no_version(local):
    pool = local(holdout_share=0.2, strategy="random", batch_size=200)
    pool.upload(blobs(200))
    pool.run_job()
    held = {item["id"] for item in pool.next(limit=200)["data"] if item["holdout"]}
    label(pool, range(200))
    first = pool.get("/report", wait=60)["result"]["model"]
    for n in range(200, 204):
        pool.upload([blobs(204)[n] | {"label": NAMES[n % 3]}])
        assert pool.get("/report", wait=60)["result"]["model"] == first
    label(pool, [next(n for n in range(200) if f"i{n}" not in held)], shift=1)
    assert pool.get("/report", wait=60)["result"]["model"] == first
    assert list(versions(pool)) == [first]


def test_the_live_version_answers_after_an_erasure_until_its_time_is_up(local, db):
    pool = trained(local())
    train(pool)
    # No worker serves this queue, so no successor comes.
    ok(pool.patch(queue="nobody"))
    ok(pool.post("/erasures", {"ids": ["i0"]}))
    assert answers(pool) == (2, TRUTH)
    assert [bool(model["expires_at"]) for model in versions(pool).values()] == [True]
    own = tables.models.c.card["pool"].as_string() == pool.name
    with db.write() as conn:
        earlier = tables.models.c.erased_at - model_store.GRACE_SECONDS
        conn.execute(tables.models.update().where(own).values(erased_at=earlier))
    refused(pool.post("/predict", {"items": NEW}), 409, "model_erased")
    training.follow_up_erasures(db)
    with db.read() as conn:
        assert conn.execute(sa.select(tables.models.c.version).where(own)).all() == []


def test_a_successor_whose_training_was_cancelled_is_trained_again(local, db, monkeypatch):
    pool = trained(local())
    ok(pool.patch(queue="nobody"))
    ok(pool.post("/erasures", {"ids": ["i0"]}))
    waiting = ok(pool.http.get("/jobs", params={"pool": pool.name, "kind": "train"}))["data"][0]
    ok(pool.http.post(f"/jobs/{waiting['id']}/cancel"))
    ok(pool.patch(queue="default"))
    monkeypatch.setattr(training, "RETRY_SECONDS", -1)
    training.follow_up_erasures(db)
    await_training(pool)
    assert (list(versions(pool)), answers(pool)) == ([2], (2, TRUTH))


@pytest.mark.parametrize("promoted", [False, True])
def test_an_erasure_does_not_bring_a_bad_import_live(new_pool, promoted):
    pool = trained(new_pool())
    label(pool, range(45, 240), shift=1)
    train(pool)
    if promoted:
        ok(pool.post("/models/1/promote"))
    ok(pool.post("/erasures", {"ids": ["i0"]}))
    await_training(pool)
    found = versions(pool)
    assert (list(found), answers(pool)) == ([4, 3], (3, TRUTH)), json.dumps(found)
    assert (found[3]["labels"], found[3]["promoted"], found[3]["expires_at"]) == (44, promoted, None)
    assert found[4]["waiting"]
