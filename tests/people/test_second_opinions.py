"""The queue's side of a second opinion. The offers are made here, as a goal's step makes them."""

from functools import partial

import pytest

from nextpick_server.store import audiences
from tests.people import offers
from tests.support.api import blobs, ok


@pytest.fixture
def pool(new_pool):
    pool = new_pool(classes=["a", "b", "c"], goal={"kind": "finish"})
    pool.upload(blobs(12))
    return pool


@pytest.fixture
def offer(service, pool):
    return partial(offers.offer, service, pool.name)


def votes(pool, item):
    events = pool.get("/labels/history", id=item)["data"]
    return [(event["annotator"], event["label"]) for event in events if event["current"]]


def test_a_labelled_item_goes_blind_to_someone_else_and_the_answer_is_a_vote(pool, offer):
    pool.label({"i0": "a"}, "first")
    ok(pool.post("/suggestions", {"source": "model", "suggestions": [{"id": "i0", "label": "c"}]}))
    assert pool.take("second") == []
    offer("i0", again=True)
    assert pool.take("first") == []
    (item,) = pool.next("second")["data"]
    assert (item["id"], item["again"], item["prediction"], item["suggestion"]) == ("i0", True, None, None)
    assert pool.label({"i0": "b"}, "second")["overruled"] == []
    assert votes(pool, "i0") == [("first", "a"), ("second", "b")]
    assert [event["further"] for event in pool.get("/items/detail", item="i0")["history"]] == [True, False]
    assert pool.take("third") == []
    assert pool.get()["counts"]["remaining"] == 11


def test_someone_alone_is_asked_at_once_and_both_answers_stand(pool, offer):
    pool.label({"i0": "a"}, "alone")
    offer("i0", again=True)
    assert pool.label({"i0": "a"}, "alone")["unchanged"] == 1, "a label that is sent twice is no answer"
    assert pool.take("alone") == ["i0"]
    pool.act("release", "alone", "i0")
    assert pool.label({"i0": "a"}, "alone")["recorded"] == 1
    assert pool.label({"i0": "a"}, "alone")["unchanged"] == 1
    assert votes(pool, "i0") == [("alone", "a")] * 2


def test_undoing_a_second_answer_keeps_the_first_and_holds_the_item(pool, offer):
    pool.label({"i0": "a"}, "alone")
    offer("i0", again=True)
    pool.take("alone")
    pool.label({"i0": "c"}, "alone")
    pool.label({"i0": None}, "alone")
    assert (votes(pool, "i0"), pool.take("alone")) == ([("alone", "a")], ["i0"])
    pool.label({"i0": "b"}, "alone")
    assert votes(pool, "i0") == [("alone", "a"), ("alone", "b")]
    pool.label({"i0": "c"}, "alone")
    assert votes(pool, "i0") == [("alone", "c")]


@pytest.mark.parametrize("annotator", [None, "platform"])
def test_a_platform_that_only_looks_at_the_queue_gives_second_opinions(pool, offer, annotator):
    pool.label({"i0": "a"}, annotator)
    offer("i0", again=True)
    assert pool.take() == ["i0"]
    pool.label({"i0": "b"}, annotator)
    assert (votes(pool, "i0"), pool.take()) == ([(annotator, "a"), (annotator, "b")], [])
    pool.label({"i0": "c"}, annotator)
    assert votes(pool, "i0") == [(annotator, "c")]


@pytest.mark.parametrize("service", ["embedded"], indirect=True)
def test_a_hard_item_waits_for_the_better_annotator_only_while_they_are_at_work(pool, offer, monkeypatch):
    pool.label({"i5": "c"}, "careful")
    offer("i0", "i1", prefer=["careful"])
    assert pool.take("careless") == []
    assert pool.take("careful") == ["i0"]
    monkeypatch.setattr(audiences, "AWAY_SECONDS", -1)
    assert pool.take("careless") == [], "someone who holds an item is at work"
    pool.act("release", "careful", "i0")
    assert pool.take("careless", 2) == ["i0", "i1"]


def test_a_skipped_second_opinion_keeps_the_label_and_goes_to_whoever_is_left(pool, offer):
    pool.label({"i0": "a"}, "first")
    offer("i0", again=True)
    assert pool.take("second") == ["i0"]
    pool.act("skip", "second", "i0")
    assert (pool.take("second"), pool.take("first"), pool.labels()) == ([], ["i0"], {"i0": "a"})


def test_only_experts_are_asked_where_it_takes_one_and_their_answer_settles(pool, offer):
    ok(pool.patch(experts=["expert"]))
    pool.label({"i0": "a"}, "first")
    offer("i0", again=True, experts_only=True)
    assert pool.take("second") == []
    assert "waiting_for_experts" in [notice["code"] for notice in pool.get()["notices"]]
    served = pool.next("expert")
    assert (served["data"][0]["id"], served["notices"]) == ("i0", [])
    pool.label({"i0": "b"}, "expert")
    assert pool.label({"i0": "a"}, "second")["overruled"] == ["i0"]
    assert pool.labels() == {"i0": "b"}
    assert pool.get("/review")["result"]["disagreements"] == 0
    ok(pool.patch(experts=[]))
    assert pool.labels() == {"i0": "a"}


def test_the_holdout_is_for_the_experts_and_the_others_start_no_jobs_while_they_wait(new_pool):
    pool = new_pool(holdout_share=0.5, experts=["expert"], strategy="random", batch_size=6, auto_select=True)
    pool.upload(blobs(30))
    while (found := pool.next("other", 3, wait=30))["data"]:
        assert not any(item["holdout"] for item in found["data"])
        pool.label({item["id"]: "a" for item in found["data"]}, "other")
    job = pool.get()["ranking"]["job"]
    assert [pool.next("other", wait=30)["reason"] for _ in range(3)] == ["all_leased"] * 3
    assert pool.get()["ranking"]["job"] == job
    (skipped,) = pool.take("expert")
    assert pool.act("skip", "expert", skipped)["retired"] == [skipped]
    while found := pool.take("expert", 5, wait=30):
        pool.label(dict.fromkeys(found, "a"), "expert")
    assert pool.get()["counts"]["remaining"] == 0
