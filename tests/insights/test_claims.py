"""A figure is true or absent."""

import pytest

from tests.insights.pools import filled, fresh, label_round, label_truly
from tests.support.api import blobs


@pytest.fixture
def service(embedded):
    return embedded


def test_a_class_without_a_label_holds_off_stopping(new_pool):
    pool = new_pool(classes=["a", "b"])
    pool.upload(blobs(400, classes=1))
    pool.label({f"i{n}": "a" for n in range(300)})
    for _ in range(2):
        stopping = fresh(pool, "/report")["stopping"]
        assert (stopping["advice"], "'b'" in stopping["reason"]) == ("continue", True)
        pool.label({f"i{n}": "a" for n in range(300, 400)})


def test_without_a_holdout_no_stop_is_advised_and_no_model_is_trained(new_pool):
    pool = filled(new_pool, 600)
    label_truly(pool, [f"i{n}" for n in range(400)])
    report = fresh(pool, "/report")
    assert (report["stopping"]["advice"], report["stopping"]["code"]) == ("too_early", "no_holdout")
    assert (report["model"], pool.get("/models")["data"]) == (None, [])


def test_a_holdout_that_came_late_gives_a_figure(new_pool):
    pool = filled(new_pool, 300)
    label_round(pool, 100)
    pool.patch(holdout_share=0.2)
    label_round(pool, 60)
    report = fresh(pool, "/report")
    assert 0.85 < report["accuracy"]["low"] < report["accuracy"]["value"] == 1
    assert (report["holdout"]["representative"], report["warnings"]) == (True, [])


def test_a_second_opinion_that_is_due_holds_off_stopping(new_pool):
    pool, ids = filled(new_pool, 30, labels_per_item=2), [f"i{n}" for n in range(30)]
    label_truly(pool, ids, "annotator-1")
    stopping = fresh(pool, "/report")["stopping"]
    assert (stopping["advice"], "due on 30 items" in stopping["reason"]) == ("continue", True)
    label_truly(pool, ids, "annotator-2")
    assert fresh(pool, "/report")["stopping"]["reason"] == "No item is left to label."


def test_the_end_names_retired_items_and_is_taken_back_as_soon_as_work_comes(new_pool, service):
    pool = filled(new_pool, 9, max_skips=1)
    label_truly(pool, [f"i{n}" for n in range(6)], "annotator-1")
    pool.act("skip", "annotator-1", "i6", "i7", "i8")
    assert "leaves out 3 skipped items" in fresh(pool, "/report")["stopping"]["reason"]
    for change in (lambda: pool.upload(blobs(10)), lambda: pool.patch(max_skips=2)):
        assert fresh(pool, "/report")["stopping"]["advice"] == "stop"
        with service.paused():
            change()
            assert pool.get("/report")["result"]["stopping"]["advice"] == "too_early"
        label_truly(pool, ["i9"])


def test_a_filter_that_is_used_up_is_not_the_pools_end(new_pool):
    pool = new_pool(filter={"shop": "north"})
    pool.upload(
        [item | {"metadata": {"shop": "north" if n < 9 else "south"}} for n, item in enumerate(blobs(30))]
    )
    label_truly(pool, [f"i{n}" for n in range(9)])
    stopping = fresh(pool, "/report")["stopping"]
    assert stopping["advice"] == "continue"
    assert "21 items left outside its filter" in stopping["reason"]


def test_boxes_are_counted_beside_their_items(new_pool):
    pool, box = new_pool(task="detection"), {"x": 0, "y": 0, "width": 1, "height": 1}
    cells = [box | {"label": "red"}] * 30
    pool.upload([{"id": "a", "label": cells}, {"id": "b", "label": [*cells, box | {"label": "white"}]}])
    counts = [(one["name"], one["labelled"], one["instances"]) for one in pool.get("/classes")["data"]]
    assert counts == [("red", 2, 60), ("white", 1, 1)]


def test_a_label_that_was_taken_back_is_not_counted(new_pool):
    pool = filled(new_pool, 3)
    for label in ("a", None, "b", None, "a"):
        pool.label({"i0": label}, "annotator-1")
    for label in ("a", "b", None):
        pool.label({"i1": label}, "annotator-1")
    [annotator] = pool.get("/annotators")["data"]
    assert (annotator["labels"], annotator["labels_last_hour"]) == (1, 1)
