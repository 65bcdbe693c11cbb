"""Suggestions: never labels, a warm start, doubtful ones first, and each source's accuracy."""

import pytest

from tests.models.test_stored import NAMES, predicted, train
from tests.support.api import ApiPool, blobs, ok, refused

WRONG = {"i5", "i40", "i77", "i100"}


def suggest(pool, labels, source="llm", **confidences):
    entries = [{"id": i, "label": label, "confidence": confidences.get(i)} for i, label in labels.items()]
    return pool.post("/suggestions", {"source": source, "suggestions": entries})


def guesses(count, wrong=()):
    return {f"i{n}": NAMES[(n + (f"i{n}" in wrong)) % 3] for n in range(count)}


def shown(pool):
    return {item["id"]: item["suggestion"] for item in pool.next(limit=200)["data"]}


@pytest.fixture
def local(embedded):
    def make(count=120, **settings):
        pool = ApiPool(http, **settings)
        pool.upload(blobs(count))
        return pool

    with embedded.client() as http:
        yield make


def test_they_are_no_labels_and_yet_start_a_model(new_pool):
    pool = new_pool()
    pool.upload(blobs(120))
    assert ok(suggest(pool, guesses(120, WRONG))) == {"recorded": 120, "unchanged": 0, "errors": 0}
    assert ok(suggest(pool, guesses(120))) == {"recorded": 4, "unchanged": 116, "errors": 0}
    assert (pool.labels(), pool.get()["counts"]["remaining"]) == ({}, 120)
    assert len(pool.http.get(f"{pool.path}/export").text.splitlines()) == 1
    answer = pool.http.get(f"{pool.path}/export", params={"predictions": True})
    assert answer.headers["X-Predictions-Model"] == "model 1"
    (model,) = pool.get("/models")["data"]
    assert (model["labels"], model["suggestions"], model["accuracy"]) == (0, 120, None)
    assert predicted(pool, blobs(3, seed=1)) == ["a", "b", "c"]


def test_doubtful_ones_are_offered_first(local):
    pool = local(batch_size=20)
    ok(suggest(pool, guesses(120, WRONG), i7=0.2, i8=0.9))
    picks = pool.picks()
    assert set(picks[:5]) == WRONG | {"i7"}
    assert len(set(picks)) == 20


def test_the_queue_shows_the_surest_and_follows_changes(local):
    pool = local(3, strategy="random")
    pool.run_job()
    ok(suggest(pool, {"i0": "a", "i1": "a"}, "rules", i0=0.6))
    ok(suggest(pool, {"i0": "b"}, i0=0.9))
    ok(pool.post("/classes", {"rename": {"a": "z"}}))
    assert shown(pool) == {
        "i0": {"label": "b", "source": "llm", "confidence": 0.9},
        "i1": {"label": "z", "source": "rules", "confidence": None},
        "i2": None,
    }
    ok(suggest(pool, {"i1": None}, "rules"))
    assert ok(pool.http.delete(f"{pool.path}/suggestions", params={"source": "llm"}))["recorded"] == 1
    assert {item: found and found["label"] for item, found in shown(pool).items()} == {
        "i0": "z",
        "i1": None,
        "i2": None,
    }


def test_random_samples_never_show_one_and_the_holdout_measures_each_source(local):
    pool = local(200, holdout_share=0.3, control_share=0.2, labels_per_item=2, batch_size=100)
    ok(suggest(pool, guesses(200), "good"))
    ok(suggest(pool, dict.fromkeys(guesses(200), "a"), "lazy"))
    pool.run_job()
    before = shown(pool)
    pool.label({item: guesses(200)[item] for item in before}, "first")
    arms = {label["id"]: label["origin"]["arm"] for label in pool.get("/labels", limit=200)["data"]}
    assert set(arms.values()) == {"active", "holdout", "control"}
    for found in (before, shown(pool)):
        assert {item: bool(found[item]) for item in arms} == {item: arms[item] == "active" for item in arms}
    pool.label({item: guesses(200)[item] for item in before}, "second")
    held = [guesses(200)[item] for item in arms if arms[item] == "holdout"]
    good, lazy = pool.get("/report", wait=60)["result"]["sources"]
    assert (good["source"], good["holdout"], good["accuracy"]["value"]) == ("good", len(held), 1)
    assert lazy["accuracy"]["value"] == pytest.approx(1 / 3, abs=0.02)
    assert lazy["accuracy"]["low"] < 67 / 200 < lazy["accuracy"]["high"]


def test_a_model_learns_nothing_of_the_holdout_from_them(local):
    pool = local(200, holdout_share=0.5)
    ok(suggest(pool, guesses(200)))
    train(pool)
    assert 70 < pool.get("/models")["data"][0]["suggestions"] < 130


def test_a_bad_one_refuses_them_all(local):
    pool = local(3, classes=["a", "b"], strategy="random")
    pool.run_job()
    refused(suggest(pool, {"i0": "a", "nobody": "a"}), 422, "unknown_item")
    refused(suggest(pool, {"i0": "a", "i1": ["a"]}), 422, "invalid_label")
    refused(suggest(pool, {"i0": "a"}, i0=90), 422, "invalid_request")
    twice = {"source": "llm", "suggestions": [{"id": "i0", "label": "a"}] * 2}
    refused(pool.post("/suggestions", twice), 422, "repeated_item")
    assert set(shown(pool).values()) == {None}


@pytest.mark.parametrize(("task", "label"), [("multilabel", ["a", "b"]), ("regression", 2.5)])
def test_other_tasks_take_them_too(local, task, label):
    pool = local(30, task=task, batch_size=4)
    ok(suggest(pool, {"i3": label, "i4": label}, i3=0.1))
    assert pool.picks()[0] == "i3"
    assert shown(pool)["i3"]["label"] == label


def test_a_class_that_only_suggestions_named_goes_with_them(local):
    pool = local()
    ok(suggest(pool, {"i0": "kept", "i1": "slip", "i2": "shared"}))
    ok(suggest(pool, {"i3": "shared"}, source="rules"))
    pool.label({"i4": "kept"})
    ok(pool.http.delete(f"{pool.path}/suggestions", params={"source": "llm"}))
    assert pool.get()["classes"] == ["kept", "shared"]
