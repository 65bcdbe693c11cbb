import sqlalchemy as sa

from nextpick_server.core import tables
from nextpick_server.core.db import Database
from nextpick_server.store import pools as pool_store
from tests.support.api import ApiPool, blobs, ok, refused
from tests.support.servers import wait_until


def test_defaults_and_changes(http, new_pool):
    name = new_pool().name + ".2"
    pool = ok(http.put(f"/pools/{name}"))
    assert (pool["task"], pool["strategy"], pool["auto_select"]) == ("classification", "auto", True)
    ok(http.put(f"/pools/{name}", json={"classes": [1, "b"], "strategy": "dw-mala", "params": {"alpha": 1}}))
    pool = ok(http.put(f"/pools/{name}", json={"batch_size": 5}))
    assert (pool["classes"], pool["params"], pool["batch_size"]) == (["1", "b"], {"alpha": 1}, 5)
    assert ok(http.patch(f"/pools/{name}", json={"strategy": "margin"}))["params"] == {}
    assert name in [found["name"] for found in ok(http.get("/pools?limit=10000"))["data"]]


def test_refusals(http, new_pool):
    pool = new_pool(classes=["a", "b"])
    pool.upload(blobs(1))
    pool.label({"i0": "a"})
    before = pool.get()
    refused(pool.patch(task="regression"), 409, "task_fixed")
    refused(pool.patch(classes=["b"]), 409, "class_in_use")
    refused(pool.patch(classes=["a", "a"]), 422, "invalid_request")
    assert "dw-mala" in refused(pool.patch(strategy="best"), 422, "unknown_strategy")["detail"]
    refused(http.patch(pool.path, data={"batch_size": 1}), 415, "unsupported_media_type")
    assert pool.get() == before
    refused(http.put(pool.path + "x", json={"strategy": "best"}), 422, "unknown_strategy")
    problem = refused(http.get(pool.path + "x", headers={"X-Request-Id": "r-1"}), 404, "pool_not_found")
    assert problem["request_id"] == "r-1"
    refused(http.get("/nowhere"), 404, "not_found")


def test_renaming_and_merging_classes(new_pool):
    pool = new_pool(classes=["a", "b", "c"])
    pool.upload([item | {"probabilities": [0.5, 0.3, 0.2]} for item in blobs(9)])
    pool.label({"i0": "a", "i1": "b", "i2": "c"}, "first")
    changed = ok(pool.post("/classes", {"rename": {"a": "x", "c": "b"}, "add": ["d"]}))
    assert changed["classes"] == ["x", "b", "d"]
    assert pool.labels() == {"i0": "x", "i1": "b", "i2": "b"}
    events = pool.get("/labels/history", id="i2")["data"]
    assert [(e["label"], e["annotator"], e["source"]) for e in events] == [
        ("c", "first", "labels"),
        ("b", "first", "class_change"),
    ]
    job = pool.run_job(strategy="margin")
    assert job["diagnostics"]["probabilities"] == "head"
    assert "other classes" in job["warnings"][0]
    pool.upload([{"id": f"i{n}", "probabilities": [0.1, 0.2, 0.7]} for n in range(9)])
    assert {result["prediction"] for result in pool.results(pool.run_job(strategy="margin"))} == {"d"}


def rows_of(db, pool_id):
    """How many rows each table has for a pool."""
    counts = {}
    with db.read() as conn:
        for name, table in tables.metadata.tables.items():
            if "key" in table.c or "pool_id" in table.c:
                own = (
                    pool_store.keys_of(pool_id, table.c.key)
                    if "key" in table.c
                    else table.c.pool_id == pool_id
                )
                counts[name] = conn.execute(sa.select(sa.func.count()).where(own)).scalar_one()
        own = sa.select(tables.layers.c.id).where(tables.layers.c.pool_id == pool_id)
        counts["chunks"] = conn.execute(
            sa.select(sa.func.count()).where(tables.chunks.c.layer_id.in_(own))
        ).scalar_one()
    return counts


def opened(service, pool):
    db = Database(service.database_url)
    with db.read() as conn:
        return db, pool_store.get(conn, pool.name).id


def test_deleting_leaves_nothing_behind(service, http, new_pool):
    pool = new_pool()
    pool.upload([item | {"text": "x"} for item in blobs(5)])
    pool.run_job()
    pool.label({"i0": "a"})
    pool.act("skip", "a", *pool.take("a", 2)[:1])
    ok(pool.post("/erasures", {"ids": ["i4"]}))
    db, pool_id = opened(service, pool)
    assert http.delete(pool.path).status_code == 204
    assert not any(rows_of(db, pool_id).values()), rows_of(db, pool_id)
    assert ApiPool(http, pool.name).get()["counts"]["items"] == 0


def test_overridden_versions_are_removed(service, new_pool):
    pool = new_pool(classes=["a", "b"])
    for round in range(6):
        pool.upload(blobs(4, seed=round), embedding_space=f"space-{round}")
        pool.upload([{"id": f"i{n}", "probabilities": [0.5, 0.5], "text": f"{round}"} for n in range(4)])
    db, pool_id = opened(service, pool)
    wanted = {"chunks": 2, "layers": 2, "item_facts": 4, "snapshots": 2}
    wait_until(lambda: wanted.items() <= rows_of(db, pool_id).items(), "housekeeping", 30)
    assert len(pool.picks()) == 4


def test_erased_items_are_gone_and_stay_gone(service, new_pool):
    pool = new_pool()
    marker = 1234.5
    secret = {"id": "person-17", "embedding": [marker] * 8, "text": "private words"}
    pool.upload([*blobs(3), secret])
    job = pool.run_job()
    pool.label({"person-17": "a", "i0": "b"})
    assert ok(pool.post("/erasures", {"ids": ["person-17", "never-seen"]})) == {"erased": 1}
    assert pool.get()["counts"] == {
        "items": 3,
        "labelled": 1,
        "leased": 0,
        "remaining": 2,
        "machine_labelled": 0,
    }
    assert len(pool.results(job)) == 3
    summary = pool.upload([*blobs(3), secret | {"label": "a"}], "replace")
    assert (summary["erased"], summary["added"], summary["updated"]) == (1, 0, 3)
    refused(pool.send_labels({"person-17": "a"}), 422, "unknown_item")
    assert sorted(pool.picks()) == ["i1", "i2"]
    db, _ = opened(service, pool)
    with db.read() as conn:
        for table in tables.metadata.tables.values():
            for row in conn.execute(sa.select(table)):
                stored = b"".join(v if isinstance(v, bytes) else str(v).encode() for v in row)
                assert not any(
                    trace in stored for trace in (b"person-17", b"private words", b"\x00P\x9aD" * 8)
                )
