import pytest

from tests.support.api import blobs, ok, refused


@pytest.fixture
def pool(new_pool):
    pool = new_pool(classes=["a", "b", "c"], labels_per_item=2)
    pool.upload(blobs(6))
    return pool


def withdraw(pool, **whose):
    return ok(pool.post("/withdrawals", whose))


def undo(pool, number=1):
    return ok(pool.post(f"/withdrawals/{number}/undo"))["restored"]


def test_an_annotators_labels_go_in_one_step_and_come_back_as_they_were(pool):
    pool.label({"i0": "a", "i1": "a", "i2": "a"}, "careless")
    pool.label({"i0": "b", "i3": "b"}, "careful")
    before, counts = pool.labels(), pool.get()["counts"]
    assert withdraw(pool, annotator="careless")["labels"] == 3
    assert pool.labels() == {"i0": "b", "i3": "b"}
    assert pool.get()["counts"]["remaining"] == 6
    assert sorted(pool.take("third", 5)) == ["i0", "i3"]
    pool.act("release", "third", "i0", "i3")
    refused(pool.post("/withdrawals", {"annotator": "careless"}), 409, "nothing_to_withdraw")
    assert (undo(pool), undo(pool)) == (3, 0)
    assert (pool.labels(), pool.get()["counts"]) == (before, counts)
    assert pool.get("/withdrawals")["data"][0]["undone_at"] is not None


def test_an_undo_follows_renamings_and_keeps_what_came_since(pool):
    pool.label({"i0": "a", "i1": "a", "i2": "a"}, "careless")
    withdraw(pool, annotator="careless")
    ok(pool.post("/classes", {"rename": {"a": "z"}}))
    pool.label({"i1": "c"}, "careless")
    pool.label({"i2": "b"}, "careful")
    assert undo(pool) == 2
    assert pool.labels() == {"i0": "z", "i1": "c", "i2": "b"}
    assert pool.get("/labels")["data"][2]["annotators"] == ["careless", "careful"]


def test_one_import_is_withdrawn_even_after_a_renaming(pool):
    good = pool.upload([{"id": "i0", "label": "a"}])["version"]
    bad = pool.upload([{"id": "i1", "label": "a"}, {"id": "i2", "label": "b"}])["version"]
    pool.label({"i2": "c"}, "careful")
    ok(pool.post("/classes", {"rename": {"a": "z"}}))
    assert pool.get("/withdrawals")["imports"] == [
        {"snapshot": good, "labels": 1},
        {"snapshot": bad, "labels": 2},
    ]
    before, counts = pool.labels(), pool.get()["counts"]
    assert withdraw(pool, snapshot=bad)["labels"] == 2
    assert pool.labels() == {"i0": "z", "i2": "c"}
    assert undo(pool) == 2
    assert (pool.labels(), pool.get()["counts"]) == (before, counts)


def test_a_withdrawal_names_one_source_and_an_undo_one_that_exists(pool):
    for body in ({}, {"annotator": "careless", "snapshot": 1}):
        refused(pool.post("/withdrawals", body), 422, "invalid_request")
    refused(pool.post("/withdrawals/1/undo"), 404, "withdrawal_not_found")
