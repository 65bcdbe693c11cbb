"""What suggestions, machine labels and changes of classes do to a pool's queue and counts."""

import sqlalchemy as sa

from tests.goals.pools import GoalPool
from tests.support.api import ApiPool, blobs, ok, refused


def suggest(pool, labels):
    given = [{"id": item, "label": label} for item, label in labels.items()]
    return ok(pool.post("/suggestions", {"source": "rules", "suggestions": given}))


def test_a_stream_of_suggestions_does_not_hold_up_the_queue_of_find(embedded):
    with embedded.client() as http:
        pool = GoalPool(http, {"kind": "find", "class": "c0"}, 100)
        held = pool.take("A", wait=60)
        for number in range(5):
            suggest(pool, {f"i{number}": "c1"})
            assert pool.take("A") == held != []


def test_withdrawing_suggestions_takes_no_statement_for_each_class(embedded):
    statements = []

    def note(conn, cursor, statement, *rest):
        statements.append(statement)

    with embedded.client() as http:
        pool = ApiPool(http)
        pool.upload([{"id": f"i{n}"} for n in range(600)])
        suggest(pool, {f"i{n}": f"class {n}" for n in range(600)})
        pool.label({"i0": "class 0"})
        sa.event.listen(sa.Engine, "before_cursor_execute", note)
        try:
            suggest(pool, dict.fromkeys(f"i{n}" for n in range(300)))
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", note)
        assert set(pool.get()["classes"]) == {f"class {n}" for n in (0, *range(300, 600))}
    assert 0 < sum("FROM suggestions" in statement for statement in statements) < 30


def test_machine_labels_are_counted_and_guard_their_items(embedded):
    with embedded.client() as http:
        pool = GoalPool(http, None, 400)
        pool.upload([{"id": item, "text": "My parcel has not arrived"} for item in pool.truth])
        ok(pool.patch(goal={"kind": "finish", "max_error": 0.1}))
        assert pool.work(limit=40)
        machine = pool.machine_labels()
        [listed] = [
            p for p in ok(http.get("/pools", params={"limit": 10_000}))["data"] if p["name"] == pool.name
        ]
        assert listed["counts"]["machine_labelled"] == listed["counts"]["remaining"] == len(machine) > 0
        refused(pool.send([{"id": min(machine), "text": "A lovely film"}]), 409, "item_changed")


def test_classes_change_whole_or_not_at_all(new_pool):
    pool = new_pool(classes=["a", "b", "c"], class_descriptions={"a": "First", "b": "Second", "c": "Third"})
    pool.upload(blobs(1))
    pool.label({"i0": "b"})
    changes = {"rename": {"a": "x"}, "descriptions": {"x": "New", "b": ""}}
    assert refused(pool.post("/classes", changes | {"remove": ["b"]}), 409, "class_in_use")["class"] == "b"
    assert pool.get()["classes"] == ["a", "b", "c"]
    after = ok(pool.post("/classes", changes | {"remove": ["c"]}))
    assert (after["classes"], after["class_descriptions"]) == (["x", "b"], {"x": "New"})
