import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.api import blobs, npz, ok, refused


def encoded(format, items):
    if format == "json":
        return {"body": {"items": items}}
    if format == "npz":
        return npz(ids=[item["id"] for item in items], embeddings=[item["embedding"] for item in items])
    table, body = pa.Table.from_pylist(items), io.BytesIO()
    if format == "parquet":
        pq.write_table(table, body)
    elif format == "arrow.stream":
        with pa.ipc.new_stream(body, table.schema) as writer:
            writer.write_table(table)
    elif format == "jsonl":
        body.write("\n".join(map(json.dumps, items)).encode())
    else:
        body.write("\n".join(["id,embedding", *(f'{i["id"]},"{i["embedding"]}"' for i in items)]).encode())
    media = {"jsonl": "application/x-ndjson", "csv": "text/csv"}.get(
        format, f"application/vnd.apache.{format}"
    )
    return {"content": body.getvalue(), "headers": {"Content-Type": media}}


def contents(pool):
    return pool.get(), pool.get("/items", limit=10_000), pool.get("/labels/history")


def test_every_format_gives_the_same_ranking(new_pool):
    rankings = []
    for format in ("json", "npz", "parquet", "arrow.stream", "jsonl", "csv"):
        pool = new_pool()
        response = pool.post("/snapshots", **encoded(format, blobs(40)))
        assert (response.status_code, response.json()["version"]) == (201, 1), response.text
        rankings.append(pool.picks(strategy="kcenter-greedy", batch_size=8, seed=1))
    assert len(rankings[0]) == 8
    assert all(ranking == rankings[0] for ranking in rankings)


def test_merge_keeps_the_fields_left_out(new_pool):
    pool = new_pool(classes=["a", "b"])
    pool.upload([{"id": 7, "embedding": [0, 1], "data": {"text": "x"}, "metadata": {"lang": "en"}}])
    summary = pool.upload([{"id": "7", "metadata": {"lang": "de"}}, {"id": "a/b", "embedding": [1, 0]}])
    assert (summary["version"], summary["added"], summary["updated"]) == (2, 1, 1)
    first, second = pool.get("/items")["data"]
    assert (first["id"], first["data"], first["metadata"]) == ("7", {"text": "x"}, {"lang": "de"})
    assert second["id"] == "a/b"
    assert sorted(pool.picks(strategy="kcenter-greedy")) == ["7", "a/b"]


def test_probabilities_alone_update_the_ranking(new_pool):
    pool = new_pool(classes=["a", "b"])
    pool.upload(blobs(3))
    for unsure in ("i0", "i2"):
        ids = ["i2", "i1", "i0"]
        pool.upload([{"id": i, "probabilities": [0.5, 0.5] if i == unsure else [0.9, 0.1]} for i in ids])
        assert pool.picks(strategy="margin", batch_size=1) == [unsure]


def test_probability_columns_go_by_name(new_pool):
    pool = new_pool(classes=["a", "b", "c"])
    pool.upload([{"id": "x", "probabilities": [0.7, 0.2, 0.1]}], classes=["c", "a", "b"])
    pool.upload([{"id": "y", "probabilities": [0.2, 0.8]}], classes=["a", "b"])
    results = pool.results(pool.run_job(strategy="margin"))
    assert {result["id"]: result["prediction"] for result in results} == {"x": "c", "y": "b"}


def test_replace_takes_items_out_and_labels_outlive_it(new_pool):
    pool, items = new_pool(), blobs(5)
    pool.upload(items)
    pool.label({"i0": "a"})
    pool.run_job(strategy="random")
    assert pool.upload(items[3:], "replace")["removed"] == 3
    assert pool.get()["counts"] == {
        "items": 2,
        "labelled": 1,
        "leased": 0,
        "remaining": 2,
        "machine_labelled": 0,
    }
    assert sorted(pool.take(limit=10)) == sorted(pool.picks()) == ["i3", "i4"]
    assert pool.upload([{"id": "i0"}, {"id": "i1"}])["added"] == 2
    assert sorted(pool.picks()) == ["i1", "i3", "i4"]
    assert pool.labels() == {"i0": "a"}


def test_an_old_snapshot_undoes_no_correction_or_retraction(new_pool):
    pool = new_pool()
    items = [item | {"label": label} for item, label in zip(blobs(4), ["a", "a", "", None], strict=True)]
    assert pool.upload(items)["labels_applied"] == 2
    pool.label({"i0": "b", "i1": None})
    again = pool.upload(items[::-1], "replace")
    assert (again["labels_applied"], again["labels_ignored"]) == (0, 2)
    assert pool.labels() == {"i0": "b"}
    assert "i0" not in pool.picks()


@pytest.mark.parametrize(
    ("bad", "code", "words"),
    [
        ({"id": "bad", "embedding": [1, 2, 3]}, "invalid_item", "embedding"),
        ({"id": "bad", "embedding": [float("nan"), 1]}, "invalid_item", "holds nan"),
        ({"id": "bad", "embedding": [1e39, 1]}, "invalid_item", "embedding"),
        ({"id": "new", "embedding": [0, 1]}, "repeated_item", "twice"),
        ({"id": "old"}, "repeated_item", "twice"),
        ({"id": "bad", "probabilities": [0.5, 0.5]}, "unknown_item", "does not have"),
        ({"id": "other", "probabilities": [2.5, -1]}, "invalid_item", "logits"),
        ({"id": "other", "probabilities": [0.9, 0.9]}, "not_probabilities", "1.8"),
        ({"id": "other", "probabilities": [0.2, 0.3, 0.5]}, "wrong_dimension", "2 classes"),
        ({"id": "other", "label": "z"}, "unknown_class", "'z'"),
        ({"id": "other", "spread": 1}, "wrong_task", "spread"),
        ({"id": "other", "embeding": [0, 1]}, "unknown_field", "embeding"),
    ],
)
def test_a_bad_item_is_named_and_nothing_changes(new_pool, bad, code, words):
    pool = new_pool(classes=["a", "b"])
    pool.upload([{"id": name, "embedding": [0, 1], "data": {"text": name}} for name in ("old", "other")])
    before = contents(pool)
    good = [{"id": "old", "data": {"text": "changed"}, "label": "a"}, {"id": "new", "embedding": [1, 1]}]
    options = {
        "content": json.dumps({"items": [*good, bad]}),
        "headers": {"Content-Type": "application/json"},
    }
    problem = refused(pool.post("/snapshots", **options), 422, code)
    assert problem["item"] == bad["id"]
    assert words in problem["detail"]
    assert contents(pool) == before
    assert pool.upload(good[1:])["version"] == 2
    assert pool.get("/items", id="old")["data"][0]["data"] == {"text": "old"}


def test_a_fault_in_a_late_batch_undoes_the_earlier_ones(new_pool):
    pool, count = new_pool(), 25_000
    pool.upload([{"id": "0", "embedding": [5, 5]}, {"id": "1", "embedding": [0, 0]}])
    ids = np.arange(count).astype(str)
    ids[-1] = "17"
    problem = refused(
        pool.post("/snapshots", **npz(ids=ids, embeddings=np.ones((count, 2)))), 422, "repeated_item"
    )
    assert problem["item"] == "17"
    pool.upload([{"id": "far", "embedding": [0, 1]}])
    pool.label({"1": "a"})
    assert pool.picks(strategy="kcenter-greedy") == ["0", "far"]


def test_files_that_cannot_be_read(new_pool):
    pool = new_pool()
    whole = npz(ids=["a"], embeddings=[[1.0]])
    refused(pool.post("/snapshots", **whole | {"content": whole["content"][:-30]}), 422, "invalid_file")
    refused(
        pool.post("/snapshots", **whole | {"headers": {"Content-Type": "a/b"}}), 415, "unsupported_media_type"
    )
    as_json = {"Content-Type": "application/json"}
    refused(pool.post("/snapshots", content='{"items": [', headers=as_json), 400, "invalid_json")
    refused(pool.post("/snapshots", {"items": [], "mode": "replace"}), 422, "unknown_field")
    refused(pool.send([], "replace"), 422, "empty_snapshot")
    assert pool.get()["version"] == 0


def test_a_new_space_must_cover_every_item(new_pool):
    pool = new_pool()
    pool.upload(blobs(4), embedding_space="first")
    problem = refused(pool.send(blobs(3), embedding_space="second"), 422, "incomplete_space")
    assert problem["item"] == "i3"
    assert refused(pool.send(blobs(3, dimension=5)), 422, "wrong_dimension")["item"] == "i0"
    assert pool.get()["embedding_space"] == {"name": "first", "dimension": 8}
    pool.label({"i0": "a"})
    line = [{"id": f"i{n}", "embedding": [place]} for n, place in enumerate([0, 1, 9, 3])]
    pool.upload(line, embedding_space="second")
    assert pool.get()["embedding_space"] == {"name": "second", "dimension": 1}
    assert pool.picks(strategy="kcenter-greedy") == ["i2", "i3", "i1"]


def test_numeric_columns_keep_the_first_files_scale(new_pool):
    pool, csv = new_pool(), {"headers": {"Content-Type": "text/csv"}}
    ok(pool.post("/snapshots", content="id,x,y,label\na,0,0,p\nb,10,1000,\nc,20,2000,\n", **csv))
    ok(pool.post("/snapshots", content="id,y,x\nnear,100,1\nfar,9000,90\n", **csv))
    assert pool.picks(strategy="kcenter-greedy") == ["far", "c", "b", "near"]


def test_numeric_columns_do_not_displace_embeddings(new_pool):
    pool = new_pool()
    pool.upload(blobs(2))
    summary = ok(
        pool.post("/snapshots", content="id,age\ni0,3\ni1,4\n", headers={"Content-Type": "text/csv"})
    )
    assert "not used as features" in summary["warnings"][0]
    assert pool.get()["embedding_space"]["dimension"] == 8


def test_a_retry_with_the_same_key_applies_once(new_pool):
    pool = new_pool()
    key = {"Idempotency-Key": pool.name}
    with ThreadPoolExecutor(4) as threads:
        answers = list(
            threads.map(lambda _: ok(pool.post("/snapshots", {"items": blobs(3)}, headers=key)), range(4))
        )
    assert answers == [answers[0]] * 4
    assert pool.get()["version"] == 1
    refused(pool.post("/snapshots", {"items": blobs(4)}, headers=key), 422, "idempotency_key_reused")


def test_concurrent_snapshots_all_land(new_pool):
    pool, items = new_pool(), blobs(60)
    with ThreadPoolExecutor(6) as threads:
        versions = list(threads.map(lambda n: pool.upload(items[n::6])["version"], range(6)))
    assert sorted(versions) == [1, 2, 3, 4, 5, 6]
    assert len(set(pool.picks(strategy="kmeans-pp"))) == 60


def test_parts_apply_together_or_not_at_all(new_pool, http):
    pool, items = new_pool(), blobs(9)
    path = f"/uploads/{ok(pool.post('/uploads'))['id']}"
    ok(http.put(f"{pool.path}{path}/parts/1", **encoded("npz", items[:5])))
    assert (
        "part 2 is missing"
        in refused(pool.post(f"{path}/commit", {"parts": 2}), 422, "wrong_parts")["detail"]
    )
    ok(http.put(f"{pool.path}{path}/parts/2", json={"items": items[4:]}))
    refused(pool.post(f"{path}/commit", {"parts": 2}), 422, "repeated_item")
    assert pool.get()["counts"]["items"] == 0
    ok(http.put(f"{pool.path}{path}/parts/2", json={"items": items[5:]}))
    summary = ok(pool.post(f"{path}/commit", {"parts": 2}))
    assert (summary["version"], summary["added"]) == (1, 9)
    assert ok(pool.post(f"{path}/commit", {"parts": 2})) == summary
    refused(http.put(f"{pool.path}{path}/parts/3", json={"items": []}), 409, "upload_committed")
    ok(http.delete(pool.path + path))
    refused(pool.post(f"{path}/commit", {"parts": 2}), 404, "upload_not_found")
