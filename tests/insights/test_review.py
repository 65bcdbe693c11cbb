import pytest
from sklearn.metrics import cohen_kappa_score

from tests.insights.pools import filled, fresh, in_arm, label_round, label_truly, truth
from tests.support.api import ok, refused


def queue(pool, **query):
    return [(item["id"], item["reason"]) for item in pool.get("/review", **query)["result"]["items"]]


def settle(pool, **labels):
    decisions = [{"id": item, "label": label} for item, label in labels.items()]
    return pool.post("/review", {"decisions": decisions, "reviewer": "reviewer"})


def test_annotators_have_throughput_and_agreement(new_pool):
    pool = filled(new_pool, 12, labels_per_item=2)
    first, second = "aabbccabca", "abbbcaabca"
    pool.label({f"i{n}": label for n, label in enumerate(first)}, "p")
    for n, label in enumerate(second):
        pool.label({f"i{n}": label}, "q")
    pool.act("skip", "r", "i11")
    ok(pool.post("/classes", {"rename": {"a": "z"}}))
    ok(settle(pool, i1="c"))
    answer = pool.get("/annotators")
    p, q, r = answer["data"]
    assert (p["labels"], p["labels_last_hour"], p["compared"], p["agreement"]) == (10, 10, 10, 0.8)
    assert p["kappa"] == q["kappa"] == pytest.approx(cohen_kappa_score(list(first), list(second)))
    assert p["median_seconds"] is None
    assert q["median_seconds"] > 0
    assert (r["labels"], r["skipped"], r["agreement"], answer["agreement"]) == (0, 1, None, 0.8)


def test_a_decision_settles_a_disagreement_for_good(new_pool):
    pool = filled(new_pool, 3, labels_per_item=3)
    pool.label({"i0": "a", "i1": "a", "i2": "a"}, "p")
    pool.label({"i0": "b", "i1": "b", "i2": "a"}, "q")
    pool.label({"i0": "a"}, "r")
    assert queue(pool) == [("i1", "disagreement"), ("i0", "disagreement")]
    refused(settle(pool, i0="a", i1="nonsense"), 422, "unknown_class")
    ok(settle(pool, i1="c"))
    assert pool.take("s", 3) == ["i2"]
    pool.label({"i1": "b"}, "r")
    ok(pool.post("/classes", {"rename": {"c": "z"}}))
    assert (queue(pool), pool.labels()["i1"]) == ([("i0", "disagreement")], "z")
    assert [entry["labels"] for entry in fresh(pool, "/report")["classes"]] == [2, 0, 1]
    ok(settle(pool, i1=None))
    assert (len(queue(pool)), pool.labels()["i1"]) == (2, "b")


def test_a_new_number_of_labels_an_item_holds_for_the_unfinished_items(new_pool):
    pool = filled(new_pool, 3, labels_per_item=3)
    pool.run_job(strategy="random")
    pool.label({"i0": "a", "i1": "a"}, "p")
    pool.label({"i0": "a"}, "q")
    ok(pool.patch(labels_per_item=2))
    assert pool.get()["counts"]["remaining"] == 2
    assert [sorted(pool.take(name, 3)) for name in "rst"] == [["i1", "i2"], ["i2"], []]


def test_likely_mislabels_are_found_outside_the_holdout(new_pool):
    pool = filled(new_pool, 150, holdout_share=0.1, batch_size=120)
    results = label_round(pool, 120)
    holdout = in_arm(results, "holdout")
    wrong = [result["id"] for result in results if result["id"] not in holdout][:2]
    mistakes = {item: "b" if truth(item) == "a" else "a" for item in [*wrong, holdout[0]]}
    pool.label(mistakes)
    found = fresh(pool, "/review")
    assert {item["id"]: item["suggestion"] for item in found["items"]} == {
        item: truth(item) for item in wrong
    }
    assert (found["likely_mislabels"], queue(pool, reason="disagreement")) == (2, [])

    label_truly(pool, wrong[:1])
    ok(settle(pool, **{wrong[1]: mistakes[wrong[1]]}))
    assert queue(pool) == []
    pool.label({wrong[1]: mistakes[wrong[1]]}, "p")
    assert fresh(pool, "/review")["items"] == []


def test_disagreements_need_no_embeddings_and_no_classes(new_pool):
    pool = new_pool(task="multilabel", labels_per_item=2)
    pool.upload([{"id": "x"}, {"id": "y"}])
    pool.label({"x": ["a", "b"], "y": ["a"]}, "p")
    pool.label({"x": ["b", "a"], "y": ["b"]}, "q")
    assert queue(pool) == [("y", "disagreement")]
    answer = pool.get("/annotators")
    assert (answer["agreement"], answer["kappa"]) == (0.5, None)


def test_the_review_of_another_task_is_up_to_date_without_a_head(new_pool):
    pool = new_pool(task="multilabel", labels_per_item=2, auto_select=False)
    pool.upload([{"id": "one", "embedding": [1, 0]}])
    for annotator, label in (("ann", ["a"]), ("bob", ["b"])):
        ok(pool.post("/labels", {"labels": [{"id": "one", "label": label, "annotator": annotator}]}))
    view = pool.get("/review")
    assert (view["result"]["disagreements"], view["stale"], view["error"]) == (1, False, None)
