"""An erased item leaves nothing in any table, whatever was done with it before."""

import json
import uuid
from contextlib import closing

import numpy as np
import sqlalchemy as sa

from nextpick_server.core.db import Database
from tests.support.api import ApiPool, blobs, ok, refused

MARKER = 1234.5


def traces(service, *wanted):
    """The tables that hold any of the byte strings. They are listed by the database, so none is missed."""
    found, schema = set(), sa.MetaData()
    with closing(Database(service.database_url)) as db, db.read() as conn:
        schema.reflect(conn)
        for name in schema.tables:
            for row in conn.exec_driver_sql(f"SELECT * FROM {name}"):
                stored = b"".join(v if isinstance(v, bytes) else str(v).encode() for v in row)
                if any(trace in stored for trace in wanted):
                    found.add(name)
    return found


def once():
    return {"headers": {"Idempotency-Key": uuid.uuid4().hex}}


def test_nothing_is_left_in_any_table(service, http, new_pool):
    pool, person, words = new_pool(), f"person-{uuid.uuid4().hex}", f"words-{uuid.uuid4().hex}"
    secret = {"id": person, "embedding": [MARKER, 1] * 4, "text": words, "metadata": {"note": words}}
    pool.upload([*blobs(30), secret])
    pool.label({f"i{n}": "abc"[n % 3] for n in range(20)})
    pool.run_job()
    assert person in pool.take("a", 30)
    held = {"pool": pool.name, "annotator": "a", "ids": [person, "i25"]}
    for verb in ("renew", "skip", "unskip", "release"):
        ok(http.post(f"/queries/{verb}", json=held, **once()))
    ok(pool.post("/suggestions", {"source": "rule", "suggestions": [{"id": person, "label": "a"}]}, **once()))
    pool.finish(ok(pool.post("/similar", {"ids": [person]}, **once())))
    for annotator, label in (("a", "b"), ("b", words)):
        vote = {"id": person, "label": label, "annotator": annotator}
        ok(pool.post("/labels", {"labels": [vote], "own_only": True}, **once()))
    pool.finish(ok(pool.post("/models", {}, **once())))
    for view in ("/map", "/review", "/report"):
        pool.get(view, wait=60)
    upload = f"{pool.path}/uploads/{ok(pool.post('/uploads'))['id']}"
    ok(http.put(f"{upload}/parts/1", json={"items": [secret]}))
    wanted = person.encode(), words.encode(), np.float32([MARKER, 1] * 4).tobytes()
    assert traces(service, *wanted) >= {"items", "item_facts", "chunks", "receipts", "upload_pieces"}

    assert ok(pool.post("/erasures", {"ids": [person]}, **once())) == {"erased": 1}
    # The live model names the class until its successor is stored.
    assert traces(service, *wanted) <= {"models"}
    pool.finish(ok(http.get("/jobs", params={"pool": pool.name, "kind": "train"}))["data"][0])
    assert traces(service, *wanted) == set()
    assert (
        "erased"
        in refused(http.post(f"{upload}/commit", json={"parts": 1}), 404, "upload_not_found")["detail"]
    )


def test_a_tables_value_goes_with_its_last_row_and_the_files_keep_nothing(start_service):
    service = start_service(worker=False)
    with service.client() as http:
        pool = ApiPool(http)
        rows = [f"r{n},{'sam secret' if n < 2 else ('ann', 'bob')[n % 2]},{n % 7}" for n in range(60)]
        table = {"content": "\n".join(["id,owner,age", *rows]), "headers": {"Content-Type": "text/csv"}}
        ok(pool.post("/snapshots", **table))
        ok(pool.post("/erasures", {"ids": ["r0", "r2"]}))
        assert "layers" in traces(service, b"sam secret")
        ok(pool.post("/erasures", {"ids": ["r1", "r3"]}))
        assert traces(service, b"sam secret") == set()
        assert "layers" in traces(service, b"ann") & traces(service, b"bob")
        files = service.settings.folder().glob("nextpick.db*")
        assert [file.name for file in files if b"sam secret" in file.read_bytes()] == []
        assert ok(pool.post("/snapshots", **table | {"content": "id,owner,age\nnew,ann,3"}))["added"] == 1


def test_a_retry_after_an_erasure_still_writes_nothing_and_other_pools_keep_their_answers(http, new_pool):
    pools, requests = [new_pool(), new_pool()], []
    for pool in pools:
        pool.upload(blobs(3))
        requests.append({"json": {"pool": pool.name, "annotator": "a", "ids": ["i0", "i1"]}} | once())
        ok(http.post("/queries/skip", **requests[-1]))
        pool.act("unskip", "a", "i1")
    ok(pools[0].post("/erasures", {"ids": ["i0"]}))
    assert [ok(http.post("/queries/skip", **one))["skipped"] for one in requests] == [["i1"], ["i0", "i1"]]
    assert pools[0].act("unskip", "a", "i1")["unskipped"] == []


def test_a_message_that_quotes_the_item_loses_its_id(start_service):
    service = start_service(worker=False)
    with service.client() as http:
        pool = ApiPool(http)
        pool.upload([{"id": "o'neil", "embedding": [1]}, {"id": "i1", "embedding": [2]}])
        job = pool.start_job()
        message = """The model's input "o'neil" is damaged, and so is 'i1'."""
        with service.db.write() as conn:
            conn.exec_driver_sql("UPDATE jobs SET error = ?, warnings = ?", (message, json.dumps([message])))
        ok(pool.post("/erasures", {"ids": ["o'neil"]}))
        job = ok(http.get(f"/jobs/{job['id']}"))
    assert [job["error"], *job["warnings"]] == ["The model's input (erased) is damaged, and so is 'i1'."] * 2
