"""Models through the service: training, versions, predictions, export and erasure."""

import io
import json

import numpy as np
import onnxruntime
import pyarrow.parquet as pq
import pytest

import nextpick
from nextpick.client import Client
from tests.support.api import ApiPool, blobs, ok, refused

NAMES = "abc"


def train(pool):
    job = pool.finish(ok(pool.post("/models", {})))
    assert job["state"] == "succeeded", job["error"]
    return job


def labelled(pool, count=12):
    pool.upload(blobs(90))
    pool.label({f"i{n}": NAMES[n % 3] for n in range(count)})
    return pool


def predicted(pool, items, **body):
    return [item["label"] for item in ok(pool.post("/predict", {"items": items, **body}))["data"]]


@pytest.fixture
def local(embedded):
    with embedded.client() as http:
        yield lambda **settings: ApiPool(http, **settings)


@pytest.fixture
def client(embedded):
    with Client(embedded.url) as connected:
        yield connected


def test_each_training_stores_a_version_that_predicts_in_the_order_sent(new_pool):
    pool, new = labelled(new_pool()), blobs(600, seed=1)[::-1]
    refused(pool.post("/predict", {"items": new}), 409, "no_model")
    assert train(pool)["diagnostics"]["model"] == 1
    pool.label({f"i{n}": "abd"[n % 3] for n in range(15)})
    train(pool)
    listed = pool.get("/models")["data"]
    assert [(m["version"], m["labels"], m["stale"]) for m in listed] == [(2, 15, False), (1, 12, True)]
    assert (listed[1]["classes"], listed[1]["accuracy"]) == (["a", "b", "c"], 1)
    answer = ok(pool.post("/predict", {"items": new}))
    assert answer["model"] == 2
    assert [(item["id"], item["label"]) for item in answer["data"]] == [
        (f"i{n}", "abd"[n % 3]) for n in reversed(range(600))
    ]
    assert predicted(pool, new[:1], model=1) == ["c"]
    refused(pool.post("/predict", {"items": new, "model": 3}), 404, "model_not_found")


def test_unfit_items_are_refused_by_name(local):
    pool = labelled(local())
    train(pool)
    short = refused(pool.post("/predict", {"items": [{"id": "x", "embedding": [1]}]}), 422, "wrong_dimension")
    assert "'x'" in short["detail"]
    assert "takes 8" in short["detail"]
    text = {"items": [{"id": "x", "data": {"text": "hello"}}]}
    assert "needs an embedding" in refused(pool.post("/predict", text), 422, "invalid_item")["detail"]
    assert predicted(pool, []) == []


def test_training_says_what_it_lacks(local):
    refused(local().post("/models", {}), 409, "no_embeddings")
    refused(local(task="detection").post("/models", {}), 409, "unsupported_task")
    pool = labelled(local(), 1)
    assert "at least two classes" in pool.finish(ok(pool.post("/models")))["error"]


def test_accuracy_is_measured_on_a_holdout_that_is_not_trained_on(local):
    pool = local(holdout_share=0.4, strategy="random", batch_size=80)
    pool.upload(blobs(200))
    pool.run_job()
    items = pool.next(limit=80)["data"]
    held = {item["id"] for item in items if "holdout" in item["explanation"]["reason"]}
    # Every label of the holdout is wrong, so only a figure measured on it is 0.
    pool.label({i["id"]: NAMES[(int(i["id"][1:]) + (i["id"] in held)) % 3] for i in items})
    train(pool)
    (model,) = pool.get("/models")["data"]
    assert (model["labels"], model["accuracy"], model["measured_by"]) == (80 - len(held), 0, "holdout")


@pytest.mark.parametrize(
    ("task", "trained", "tested", "figure", "value"),
    [
        ("multilabel", [["a"], ["b"], ["c"]], [["a", "b"], ["b", "c"], ["a", "c"]], "accuracy", 0),
        ("regression", [0, 1, 2], [100, 101, 102], "root_mean_squared_error", 100),
    ],
)
def test_other_tasks_are_measured_on_the_holdout_too(local, task, trained, tested, figure, value):
    pool = local(task=task, holdout_share=0.4, strategy="random", batch_size=80)
    pool.upload(blobs(200))
    pool.run_job()
    items = pool.next(limit=80)["data"]
    pool.label({i["id"]: (tested if i["holdout"] else trained)[int(i["id"][1:]) % 3] for i in items})
    train(pool)
    (model,) = pool.get("/models")["data"]
    assert (model[figure], model["measured_by"]) == (pytest.approx(value, rel=0.01), "holdout")


def test_a_model_follows_renamed_classes(local):
    pool = labelled(local())
    train(pool)
    ok(pool.post("/classes", {"rename": {"a": "b", "b": "a"}}))
    assert predicted(pool, blobs(3, seed=1)) == ["b", "a", "c"]


def test_an_erasure_replaces_the_models_that_saw_the_item(new_pool):
    pool = labelled(new_pool())
    train(pool)
    pool.upload([{"id": "late", "embedding": [0] * 8}])
    train(pool)
    ok(pool.post("/erasures", {"ids": ["late"]}))
    pool.finish(ok(pool.http.get("/jobs", params={"pool": pool.name, "kind": "train"}))["data"][0])
    refused(pool.post("/predict", {"items": [], "model": 2}), 409, "model_erased")
    assert [model["version"] for model in pool.get("/models")["data"]] == [3, 1]


def test_the_exported_file_agrees_with_the_route(local, client, tmp_path):
    pool = labelled(local())
    assert client.train(pool.name).version == 1
    vectors = np.random.default_rng(0).normal(4, 4, (700, 8)).astype(np.float32)
    served = client.predict(pool.name, vectors).data
    folder = client.export_model(pool.name, tmp_path / "model")
    classes = json.loads((folder / "card.json").read_text("utf-8"))["classes"]
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    (chances,) = session.run(["probabilities"], {"embeddings": vectors})
    assert [item.label for item in served] == [classes[index] for index in chances.argmax(1)]
    np.testing.assert_allclose([item.confidence for item in served], chances.max(1), atol=1e-5)
    assert nextpick.load(folder).predict(vectors) == [item.label for item in served]


@pytest.mark.parametrize(
    ("task", "labels"), [("multilabel", [["a"], ["a", "b"], []]), ("regression", [10, 20, 30])]
)
def test_other_tasks_get_labels_of_their_own_kind(local, task, labels):
    pool = local(task=task)
    pool.upload(blobs(90))
    pool.label({f"i{n}": labels[n % 3] for n in range(60)})
    train(pool)
    expected = pytest.approx(labels, abs=3) if task == "regression" else labels
    assert predicted(pool, blobs(3, seed=1)) == expected


def test_a_table_is_predicted_from_its_rows(local, client, tmp_path):
    pool, file = local(), tmp_path / "rows.csv"
    rows = [f"r{n},{n % 7}.5,{['red', 'blue'][n % 2]},{['warm', 'cold'][n % 2]}" for n in range(60)]
    file.write_text("\n".join(["id,size,colour,label", *rows]))
    ok(pool.post("/snapshots", content=file.read_bytes(), headers={"Content-Type": "text/csv"}))
    train(pool)
    new = [{"size": 3, "colour": "blue"}, {"Colour": "red"}]
    assert [item.label for item in client.predict(pool.name, new).data] == ["cold", "warm"]
    answer = pool.post("/predict", {"items": [{"id": "x", "data": {"size": "big"}}]})
    assert answer.status_code == 422
    assert "not a number" in answer.json()["detail"]


def test_the_embeddings_are_exported_as_they_are_now(new_pool):
    pool, items = new_pool(), blobs(5)
    pool.upload(items)
    items[1]["embedding"] = [1.0] * 8
    pool.upload(items[1:2])
    ok(pool.post("/erasures", {"ids": ["i4"]}))
    rows = pq.read_table(io.BytesIO(pool.http.get(f"{pool.path}/embeddings").content)).to_pylist()
    assert len(rows) == 4
    assert {row["id"]: row["embedding"] for row in rows} == {
        item["id"]: np.float32(item["embedding"]).tolist() for item in items[:4]
    }
