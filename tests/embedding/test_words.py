"""Predictions from texts, images and the classes' own words."""

import csv
import io

import numpy as np
import pytest

import nextpick
from nextpick.images import inline_image
from tests.embedding.tiny import noise, saved
from tests.models.test_stored import predicted, train
from tests.support.api import ApiPool, blobs, ok, refused
from tests.support.in_process import InProcess

# The models' weights are random, so only texts with the same letters are alike.
LETTERS = {"first": "a", "second": "k", "third": "z"}
DESCRIPTIONS = {name: " ".join(letter * 60) for name, letter in LETTERS.items()}
NEW = [{"id": name, "data": {"text": " ".join(letter * 55)}} for name, letter in LETTERS.items()]


@pytest.fixture(scope="module")
def service(tmp_path_factory, models):
    with InProcess(tmp_path_factory.mktemp("words"), embedders=f"{models.folder}/*") as running:
        yield running


@pytest.fixture
def pool(new_pool, models):
    pool = new_pool(embedder=models.wide, class_descriptions=DESCRIPTIONS)
    pool.upload(
        [
            {"id": f"{name} {count}", "text": " ".join(letter * count)}
            for name, letter in LETTERS.items()
            for count in range(45, 75)
        ]
    )
    return pool


def exported(pool):
    answer = pool.http.get(f"{pool.path}/export", params={"predictions": True})
    rows = list(csv.DictReader(io.StringIO(answer.text)))
    return answer.headers["X-Predictions-Model"], {(r["id"].split()[0], r["prediction"]) for r in rows}


def prelabels(pool):
    pool.run_job(batch_size=12)
    items = pool.next(limit=12)["data"]
    assert all(item["id"].startswith(item["prediction"]) for item in items)
    return {item["predicted_by"] for item in items}


def test_descriptions_predict_before_any_label_and_each_prediction_names_its_model(pool):
    right = {(name, name) for name in LETTERS}
    assert prelabels(pool) == {"words"}
    assert exported(pool) == ("model 1", right)
    train(pool)
    assert predicted(pool, NEW) == list(LETTERS)
    assert prelabels(pool) == {"model 2"}
    assert exported(pool) == ("model 2", right)
    pool.label({f"{name} {count}": name for name in LETTERS for count in range(45, 55)})
    assert prelabels(pool) == {"head"}
    assert exported(pool)[0] == "model 3"


def test_a_prediction_waits_for_no_job_and_agrees_with_the_export(pool, service, tmp_path):
    train(pool)
    with service.paused():
        pool.start_job()
        served = ok(pool.post("/predict", {"items": NEW}))["data"]
    with nextpick.Client(service.url) as client:
        model = nextpick.load(client.export_model(pool.name, tmp_path))
    chances = model.predict_proba([item["data"]["text"] for item in NEW])
    np.testing.assert_allclose([item["confidence"] for item in served], chances.max(1), atol=1e-4)
    for lacking in ({"id": "x"}, {"id": "x", "data": {"text": " "}}, {"id": "x", "data": {"text": 5}}):
        problem = refused(pool.post("/predict", {"items": [*NEW, lacking]}), 422, "invalid_item")
        assert (problem["item"], problem["field"]) == ("x", "data.text")


def test_similar_takes_texts(pool, new_pool):
    job = pool.finish(ok(pool.post("/similar", {"texts": [NEW[2]["data"]["text"]], "limit": 5})))
    found = [result["id"] for result in pool.results(job)]
    assert (found[0], {item.split()[0] for item in found}) == ("third 55", {"third"})
    refused(pool.post("/similar", {}), 422, "invalid_request")
    vectors = new_pool()
    vectors.upload(blobs(3))
    refused(vectors.post("/similar", {"texts": ["hello"]}), 409, "no_text_embedder")


def test_descriptions_follow_their_classes(http):
    pool = ApiPool(http, classes=["a", "b", "c"], class_descriptions={"a": "one", "b": "two", "c": "three"})
    refused(pool.patch(class_descriptions={"d": "four"}), 422, "unknown_class")
    assert ok(pool.post("/classes", {"rename": {"a": "b", "c": "d"}}))["class_descriptions"] == {
        "b": "two",
        "d": "three",
    }
    assert ok(pool.patch(classes=["d", "e"]))["class_descriptions"] == {"d": "three"}


def test_images_are_predicted_and_a_broken_one_is_named(new_pool, models):
    images = [{"id": f"i{n}", "data": {"image": inline_image(saved(noise(n)))}} for n in range(2)]
    pool = new_pool(embedder=models.image)
    pool.upload([image | {"label": label} for image, label in zip(images, "ab", strict=True)])
    train(pool)
    assert predicted(pool, images) == ["a", "b"]
    broken = {"id": "x", "data": {"image": "data:image/png;base64,AAAA"}}
    assert refused(pool.post("/predict", {"items": [*images, broken]}), 422, "invalid_item")["item"] == "x"
