"""A label belongs to whoever gave it, and every action has a way back."""

import pytest

from tests.support.api import blobs, ok, refused


def own(pool, annotator, class_epoch=None, **labels):
    entries = [{"id": item, "label": label, "annotator": annotator} for item, label in labels.items()]
    return pool.post("/labels", {"labels": entries, "class_epoch": class_epoch})


def decide(pool, reviewer, **labels):
    decisions = [{"id": item, "label": label} for item, label in labels.items()]
    return pool.post("/review", {"decisions": decisions, "reviewer": reviewer})


def disputes(pool):
    items = pool.get("/review", reason="disagreement")["result"]["items"]
    return {item["id"]: {vote["annotator"]: vote["label"] for vote in item["votes"]} for item in items}


@pytest.fixture
def ranked(new_pool):
    """Hands out i0, i1, ... in that order."""

    def make(count, **settings):
        pool = new_pool(strategy="score", **settings)
        pool.upload([{"id": f"i{n}", "score": -n} for n in range(count)])
        pool.run_job()
        return pool

    return make


def test_undo_holds_the_item_again_through_new_rankings(ranked):
    pool = ranked(2)
    assert pool.take("A") == ["i0"]
    ok(own(pool, "A", i0="x"))
    ok(own(pool, "A", i0=None))
    pool.run_job()
    assert (pool.take("B", 2), pool.take("A")) == (["i1"], ["i0"])
    pool.act("release", "A", "i0")
    assert "i0" in pool.take("B", 2)


def test_undo_leaves_the_lease_of_a_second_annotator(ranked):
    pool = ranked(1, labels_per_item=2)
    assert pool.take("A") == pool.take("B") == ["i0"]
    ok(own(pool, "A", i0="x"))
    ok(own(pool, "A", i0=None))
    assert (pool.take("C"), pool.act("renew", "B", "i0")["renewed"]) == ([], ["i0"])


@pytest.mark.parametrize("quota", [1, 2])
def test_undo_and_a_late_answer_leave_a_decision(ranked, quota):
    pool = ranked(1, labels_per_item=quota)
    ok(own(pool, "A", i0="x"))
    ok(decide(pool, "lead", i0="y"))
    ok(own(pool, "A", i0=None))
    assert (pool.labels(), pool.take("A")) == ({"i0": "y"}, [])
    assert ok(own(pool, "lead", i0=None))["recorded"] == 0
    assert ok(own(pool, "B", i0="z"))["overruled"] == ["i0"]
    assert pool.labels() == {"i0": "y"}


@pytest.mark.parametrize(("task", "x", "y"), [("classification", "x", "y"), ("multilabel", ["x"], ["y"])])
def test_a_late_answer_goes_to_review_and_replaces_nothing(ranked, task, x, y):
    pool = ranked(2, task=task)
    ok(own(pool, "B", i0=x, i1=x))
    assert ok(own(pool, "A", i0=y, i1=x))["overruled"] == ["i0"]
    pool.label({"i0": x}, "B")
    ok(pool.post("/classes", {"rename": {"x": "x", "y": "y"}}))
    assert (pool.labels(), disputes(pool)) == ({"i0": x, "i1": x}, {"i0": {"B": x, "A": y}})
    ok(own(pool, "B", i0=None))
    assert (pool.labels(), disputes(pool), pool.take("B")) == ({"i0": y, "i1": x}, {}, [])
    ok(own(pool, "B", i0=y))
    ok(own(pool, "A", i0=x))
    assert pool.labels()["i0"] == x


def test_jobs_learn_from_the_label_that_stands_and_not_from_a_late_one(new_pool):
    pool = new_pool()
    pool.upload(blobs(12, classes=2))
    ok(own(pool, "B", i0="a", i1="b"))
    ok(own(pool, "A", i0="b", i1="a"))
    ok(pool.post("/classes", {"rename": {"a": "c"}}))
    results = pool.results(pool.run_job(strategy="margin"))
    assert {result["id"]: result["prediction"] for result in results} == {
        f"i{n}": "cb"[n % 2] for n in range(2, 12)
    }


def test_a_reviewer_takes_back_their_own_decision_and_no_other(ranked):
    pool = ranked(1)
    ok(own(pool, "A", i0="x"))
    ok(own(pool, "B", i0="y"))
    ok(decide(pool, "first", i0="z"))
    assert "first" in refused(decide(pool, "second", i0="y"), 409, "already_settled")["detail"]
    ok(decide(pool, "second", i0=None))
    assert (pool.labels(), disputes(pool)) == ({"i0": "z"}, {})
    ok(decide(pool, "first", i0=None))
    assert (pool.labels(), list(disputes(pool)), pool.get()["classes"]) == ({"i0": "x"}, ["i0"], ["x", "y"])


def test_own_only_needs_an_annotator(ranked):
    body = {"labels": [{"id": "i0", "label": None}], "own_only": True}
    refused(ranked(1).post("/labels", body), 422, "invalid_request")


def test_an_unnamed_label_replaces_and_so_does_a_request_that_says_so(ranked):
    pool = ranked(2)
    ok(own(pool, "A", i0="x", i1="x"))
    ok(
        pool.post(
            "/labels", {"labels": [{"id": "i0", "label": "y"}, {"id": "i1", "label": "y", "annotator": "B"}]}
        )
    )
    assert pool.labels() == {"i0": "y", "i1": "x"}
    ok(decide(pool, "first", i1="z"))
    ok(
        pool.post(
            "/review", {"decisions": [{"id": "i1", "label": "y"}], "reviewer": "second", "own_only": False}
        )
    )
    assert pool.labels() == {"i0": "y", "i1": "y"}


def test_closing_one_of_two_tabs_leaves_the_other_its_item(ranked):
    pool = ranked(2)

    def close(session):
        body = {"pool": pool.name, "annotator": "A", "ids": ["i0", "i1"], "session": session}
        return ok(pool.http.post("/queries/release", json=body))["released"]

    assert (pool.take("A", 2, session="left"), pool.take("A", session="right")) == (["i0", "i1"], ["i0"])
    assert (close("left"), pool.take("B", 2)) == (["i1"], ["i1"])
    assert (close("right"), pool.take("B", 2)) == (["i0"], ["i1", "i0"])


def test_regions_belong_to_whoever_gave_them(new_pool):
    pool = new_pool(task="segmentation")
    pool.upload([{"id": "i0"}])
    left, middle, right = ({"x": x, "y": 0, "width": 0.2, "height": 1, "label": "a"} for x in (0, 0.2, 0.4))
    for annotator, region in (("A", left), ("B", middle), ("A", right)):
        ok(own(pool, annotator, i0=[region]))
    refused(own(pool, "A", i0=[middle | {"label": "b"}]), 409, "already_labelled")
    ok(pool.post("/classes", {"rename": {"a": "z"}}))
    assert ok(own(pool, "C", i0=None))["recorded"] == 0
    ok(own(pool, "A", i0=None))
    assert pool.labels() == {"i0": [middle | {"label": "z"}]}
    ok(own(pool, "B", i0=None))
    assert pool.labels() == {}


def test_a_class_goes_with_its_only_label_unless_a_lead_named_it(ranked):
    pool = ranked(5, classes=["declared"], open_classes=True)
    ok(own(pool, "A", i0="fund", i1="Fund", i2="Fund", i3="declared", i4="wanted"))
    ok(pool.post("/classes", {"add": ["wanted"]}))
    ok(own(pool, "A", i0=None, i1=None, i3=None, i4=None))
    assert pool.get()["classes"] == ["declared", "Fund", "wanted"]
    ok(own(pool, "A", i2="wanted"))
    assert pool.get()["classes"] == ["declared", "wanted"]


def test_a_waiting_answer_follows_renamed_classes(ranked):
    pool = ranked(4, classes=["a", "b", "c"], open_classes=True)
    epoch = pool.get("/classes/renames")["class_epoch"]
    for names in ({"a": "b", "b": "a"}, {"c": "d"}, {"d": "e"}):
        ok(pool.post("/classes", {"rename": names}))
    now = pool.get("/classes/renames", since=epoch)
    assert now["renamed"] == {"a": "b", "b": "a", "c": "e", "d": "e"}
    ok(own(pool, "A", epoch, i0="a", i1="c"))
    ok(own(pool, "A", epoch, i2="c"))
    assert pool.get()["classes"] == ["b", "a", "e"]
    ok(own(pool, "A", now["class_epoch"], i3="c"))
    assert pool.labels() == {"i0": "b", "i1": "e", "i2": "e", "i3": "c"}


def test_undoing_a_skip_undoes_it(ranked):
    pool = ranked(2, max_skips=2)
    pool.act("skip", "B", "i0")
    assert pool.act("skip", "A", "i0", "i1")["retired"] == ["i0"]
    assert pool.take("C") == ["i1"]
    assert pool.act("unskip", "A", "i0", "i1") == {"unskipped": ["i0", "i1"], "held": ["i0"]}
    assert pool.act("unskip", "C", "i0") == {"unskipped": [], "held": []}
    pool.act("release", "A", "i0")
    assert (pool.take("B"), pool.take("A"), pool.get()["counts"]["remaining"]) == ([], ["i0"], 2)


@pytest.mark.parametrize("way", ["clear", "raise"])
def test_a_lead_brings_retired_items_back(ranked, way):
    pool = ranked(2, auto_select=True)
    for name in "ABC":
        pool.act("skip", name, "i0", "i1")
    assert pool.next("D", wait=60)["reason"] == "exhausted"
    if way == "raise":
        ok(pool.patch(max_skips=4))
    else:
        assert pool.get("/review")["result"]["retired"] == 2
        assert ok(pool.post("/skips/clear", {"ids": ["i1"]})) == {"cleared": 1, "brought_back": 1}
        assert pool.take("A", 2, wait=60) == ["i1"]
        pool.act("release", "A", "i1")
        assert ok(pool.post("/skips/clear", {})) == {"cleared": 1, "brought_back": 1}
    assert pool.get()["counts"]["remaining"] == 2
    while len(held := pool.take("D", 2, wait=60)) == 1:
        pool.label({held[0]: "x"}, "D")
    assert {*held, *pool.labels()} == {"i0", "i1"}
