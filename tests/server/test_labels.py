import pytest

from tests.support.api import blobs, ok, refused


def history(pool, **query):
    events = pool.get("/labels/history", **query)["data"]
    return [(event["label"], event["annotator"], event["current"]) for event in events]


def test_history_keeps_corrections_and_retractions(new_pool):
    pool = new_pool()
    pool.upload(blobs(3))
    pool.label({"i0": "a", "i1": 1}, "first")
    ok(
        pool.post(
            "/labels", {"labels": [{"id": "i0", "label": "b", "annotator": "second"}], "own_only": False}
        )
    )
    assert pool.labels() == {"i0": "b", "i1": "1"}
    retraction = {"labels": [{"id": "i0", "label": None, "annotator": "first"}], "own_only": False}
    assert ok(pool.post("/labels", retraction))["labelled"] == 1
    assert history(pool, id="i0") == [("a", "first", False), ("b", "second", False), (None, "first", False)]
    assert history(pool, annotator="second") == [("b", "second", False)]
    assert sorted(pool.picks()) == ["i0", "i2"]


def test_the_same_label_again_changes_nothing(new_pool):
    pool = new_pool()
    pool.upload(blobs(2))
    pool.label({"i0": "a"}, "first")
    assert pool.label({"i0": "a", "i1": None}, "first") == {
        "recorded": 0,
        "unchanged": 2,
        "labelled": 1,
        "overruled": [],
    }


def test_a_late_retry_does_not_undo_a_correction(new_pool):
    pool = new_pool()
    pool.upload(blobs(1))
    first = {"body": {"labels": [{"id": "i0", "label": "a"}]}, "headers": {"Idempotency-Key": pool.name}}
    answer = ok(pool.post("/labels", **first))
    pool.label({"i0": "b"})
    assert ok(pool.post("/labels", **first)) == answer
    assert pool.labels() == {"i0": "b"}


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        ({"id": "nowhere", "label": "a"}, "unknown_item"),
        ({"id": "i0", "label": "b"}, "repeated_item"),
        ({"id": "i1", "label": "z"}, "unknown_class"),
        ({"id": "i1", "label": ["a"]}, "invalid_label"),
        ({"id": "i1", "label": ""}, "invalid_label"),
        ({"id": "i1"}, "invalid_request"),
        ({"id": "i1", "label": "a", "anotator": "x"}, "unknown_field"),
    ],
)
def test_labels_are_all_or_nothing(new_pool, bad, code):
    pool = new_pool(classes=["a", "b"])
    pool.upload(blobs(2))
    problem = refused(pool.post("/labels", {"labels": [{"id": "i0", "label": "a"}, bad]}), 422, code)
    assert problem["item"] == bad["id"]
    assert history(pool) == []


def test_a_class_first_seen_in_a_label_is_learnt(new_pool):
    pool = new_pool()
    pool.upload(blobs(30))
    pool.label({"i0": "a", "i1": "b"})
    pool.run_job(strategy="margin")
    pool.label({"i2": "c"})
    predictions = {
        result["id"]: result["prediction"] for result in pool.results(pool.run_job(strategy="margin"))
    }
    assert all(name == "abc"[int(item[1:]) % 3] for item, name in predictions.items())
    refused(pool.send([{"id": "i5", "probabilities": [1, 0, 0]}]), 422, "classes_needed")


def test_pages_cover_everything_once(new_pool):
    pool = new_pool()
    pool.upload(blobs(7))
    pool.label({f"i{n}": "a" for n in range(7)})
    for path in ("/labels", "/labels/history", "/items"):
        seen, query = [], {}
        while query is not None:
            page = pool.get(path, limit=3, **query)
            seen += [entry["id"] for entry in page["data"]]
            query = page["next_cursor"] and {"cursor": page["next_cursor"]}
        assert seen == [f"i{n}" for n in range(7)]


def test_a_label_says_how_its_item_was_picked(new_pool):
    pool = new_pool()
    pool.upload(blobs(5))
    job = pool.run_job(strategy="random", batch_size=2)
    pool.label({pool.take("first", 2)[1]: "a"}, "first")
    [label] = pool.get("/labels")["data"]
    assert label["origin"] == {"arm": "active", "job": job["id"], "strategy": "random", "round": 1, "rank": 2}
    assert label["annotators"] == ["first"]


def test_several_annotators_vote_on_one_item(new_pool):
    pool = new_pool(labels_per_item=3)
    pool.upload(blobs(1))
    pool.run_job()
    assert [pool.take(name) for name in "pqrs"] == [["i0"], ["i0"], ["i0"], []]
    pool.label({"i0": "a"}, "p")
    assert (pool.next("p")["reason"], pool.next("s")["reason"]) == ("exhausted", "all_leased")
    pool.label({"i0": "a"}, "q")
    pool.label({"i0": "b"}, "r")
    assert pool.labels() == {"i0": "a"}
    assert pool.get()["counts"]["remaining"] == 0
    pool.label({"i0": None}, "q")
    assert pool.labels() == {"i0": "b"}
    pool.act("release", "q", "i0")
    pool.run_job()
    assert [pool.take(name) for name in "pst"] == [[], ["i0"], []]


def test_a_number_keeps_every_digit(new_pool):
    pool = new_pool(task="regression")
    pool.upload(blobs(2))
    given = {"i0": 0.1 + 0.2, "i1": 1 / 3}
    pool.label(given)
    assert pool.label(given)["unchanged"] == 2
    assert pool.labels() == given
