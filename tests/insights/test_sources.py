"""The report on sources and class shares, through the API."""

import numpy as np
import pytest

from tests.goals.pools import GoalPool
from tests.support.api import ApiPool, ok

CLASSES = ["c0", "c1", "c2"]


def report(pool):
    return pool.get("/report", wait=60)["result"]


def suggest(pool, source, labels, **fields):
    entries = [{"id": item, "label": label} | fields for item, label in labels.items()]
    ok(pool.post("/suggestions", {"source": source, "suggestions": entries}))


def erring(truth, every):
    other = dict(zip(CLASSES, np.roll(CLASSES, 1).tolist(), strict=True))
    return {item: label if n % every else other[label] for n, (item, label) in enumerate(truth.items())}


def holds(estimate, truth, width):
    return estimate["low"] <= truth <= estimate["high"] < estimate["low"] + width


def label_a_batch(pool, truth):
    pool.run_job()
    pool.label({item["id"]: truth[item["id"]] for item in pool.next(limit=200)["data"]})


@pytest.fixture
def http(embedded):
    with embedded.client() as client:
        yield client


def bare(http, count=400, **settings):
    """A pool with no vectors."""
    pool = ApiPool(http, **{"classes": CLASSES, "strategy": "random", "batch_size": 200} | settings)
    truth = {f"i{n}": CLASSES[(n % 10 > 5) + (n % 10 > 8)] for n in range(count)}
    pool.upload([{"id": item} for item in truth])
    return pool, truth


def test_an_audit_alone_measures_the_sources_and_the_classes(http):
    pool = GoalPool(http, {"kind": "finish", "max_error": 0.1})
    suggest(pool, "good", erring(pool.truth, 20))
    suggest(pool, "poor", erring(pool.truth, 2))
    assert pool.work()
    found = report(pool)
    good, poor = found["sources"]
    assert good["holdout"] == 0 < good["sampled"]
    assert holds(good["accuracy"], 0.95, 0.3)
    assert holds(poor["accuracy"], 0.5, 0.3)
    (pair,) = found["comparisons"]
    assert (pair["source"], pair["other"], pair["verdict"]) == ("good", "poor", "better")
    assert [one["class"] for one in found["class_shares"]] == CLASSES
    for one in found["class_shares"]:
        assert holds(one["share"], list(pool.truth.values()).count(one["class"]) / 600, 0.3)


def test_suggestions_need_no_vectors_and_an_invented_class_is_an_error(http):
    pool, truth = bare(http, holdout_share=0.1, control_share=0.3)
    assert "suggestions" in pool.get("/report")["error"]
    suggest(pool, "llm", truth)
    suggest(pool, "llm", dict.fromkeys(list(truth)[::4]), error="no such class")
    before = report(pool)
    assert (before["sources"][0]["accuracy"], before["class_shares"]) == (None, [])
    label_a_batch(pool, truth)
    found = report(pool)
    (llm,) = found["sources"]
    assert (llm["suggestions"], llm["errors"], found["stopping"]["code"]) == (400, 100, "no_model")
    assert llm["sampled"] > 2 * llm["holdout"]
    assert holds(llm["accuracy"], 0.75, 0.2)
    assert holds(found["class_shares"][0]["share"], 0.6, 0.2)


def test_probabilities_are_a_source_unless_they_may_have_learned_the_sample(http):
    pool, truth = bare(http, holdout_share=0.1, control_share=0.3)

    def send(answers):
        rows = {item: [0.8 if name == label else 0.1 for name in CLASSES] for item, label in answers.items()}
        pool.upload([{"id": item, "probabilities": row} for item, row in rows.items()])

    send(erring(truth, 5))
    label_a_batch(pool, truth)
    (source,) = report(pool)["sources"]
    assert source["source"] == "probabilities"
    assert holds(source["accuracy"], 0.8, 0.25)
    send(erring(truth, 5) | pool.labels())
    (later,) = report(pool)["sources"]
    assert later["sampled"] == later["holdout"] < source["sampled"]


def test_a_set_of_classes_is_right_as_a_whole_and_a_labelled_pool_has_exact_shares(http):
    pool, truth = bare(http, 200, task="multilabel", holdout_share=0.3)
    truth = {item: sorted({label, "c0"}) for item, label in truth.items()}
    suggest(pool, "partial", {item: ["c0"] for item in truth})
    label_a_batch(pool, truth)
    found = report(pool)
    assert holds(found["sources"][0]["accuracy"], 0.6, 0.3)
    assert [one["share"] for one in found["class_shares"]] == [
        pytest.approx(dict.fromkeys(["value", "low", "high"], share)) for share in (1, 0.3, 0.1)
    ]
    assert found["stopping"]["code"] == "no_items"


def test_the_stored_model_narrows_the_shares_again_without_training(http):
    pool = GoalPool(http, None, auto_select=False, holdout_share=0.3, batch_size=200)
    label_a_batch(pool, pool.truth)
    fresh = report(pool)
    ok(pool.patch(batch_size=199))
    again = report(pool)
    for first, second in zip(fresh["class_shares"], again["class_shares"], strict=True):
        truth = list(pool.truth.values()).count(first["class"]) / 600
        # Sixty random labels alone give about 23 points.
        assert holds(first["share"], truth, 0.17)
        assert second["share"] == pytest.approx(first["share"], abs=0.01)
