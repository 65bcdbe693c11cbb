"""A correction of a pool's columns, sent twice with one Idempotency-Key."""

from tests.support.api import ok

TABLE = "id,age,height\n" + "".join(f"r{n},{20 + n},{150 + 2 * n}\n" for n in range(6))


def test_a_late_retry_leaves_a_newer_correction_alone(new_pool):
    pool = new_pool(auto_select=False)
    ok(pool.post("/snapshots", content=TABLE, headers={"Content-Type": "text/csv"}))

    def correct(use, key):
        body, headers = {"uses": {"age": use}}, {"Idempotency-Key": f"{pool.name} {key}"}
        return ok(pool.http.patch(f"{pool.path}/columns", json=body, headers=headers))

    first = correct("unused", "first")
    correct("number", "second")
    assert correct("unused", "first") == first
    assert {column["name"]: column["use"] for column in pool.get("/columns")["data"]}["age"] == "number"
