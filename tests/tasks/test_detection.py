import json
from math import log

import pytest

from nextpick import Client
from nextpick.formats.options import ReadOptions
from tests.tasks.samples import box, region, task_pool

SURE, TORN = (0.98, 0.01, 0.01), (0.5, 0.5, 0)


def ranked(pool, **params):
    job = pool.run_job(strategy="entropy", params=params)
    return {result["id"]: result["score"] for result in pool.results(job)}


def test_boxes_combine_by_sum_mean_or_maximum_and_an_empty_image_is_a_candidate(new_pool):
    pool = task_pool(new_pool, "detection")
    images = {"crowd": [box(*TORN)] * 3, "mixed": [box(1 / 3, 1 / 3, 1 / 3), box(1, 0, 0)], "empty": []}
    pool.upload([{"id": name, "boxes": boxes} for name, boxes in images.items()])
    for how, crowd, mixed in (
        ("sum", 3 * log(2), log(3)),
        ("mean", log(2), log(3) / 2),
        ("max", log(2), log(3)),
    ):
        expected = {"crowd": crowd, "mixed": mixed, "empty": 0}
        assert ranked(pool, aggregate=how) == pytest.approx(expected, abs=1e-5)
    assert ranked(pool) == ranked(pool, aggregate="sum")


def test_new_boxes_take_the_place_of_the_old(new_pool):
    pool = task_pool(new_pool, "detection")
    pool.upload([{"id": "one", "boxes": []}, {"id": "two", "boxes": []}])
    assert len(pool.picks()) == 2
    pool.upload([{"id": "two", "boxes": [box(*TORN, embedding=[1, 2])]}])
    assert ranked(pool) == pytest.approx({"two": log(2), "one": 0})
    pool.upload([{"id": "one", "boxes": [box(*TORN)]}, {"id": "two", "boxes": []}])
    assert ranked(pool) == pytest.approx({"one": log(2), "two": 0})


def test_the_embeddings_of_boxes_stand_in_for_the_image_s(new_pool):
    pool = task_pool(new_pool, "detection")
    places = {"known": [0, 0], "near": [0, 1], "far": [50, 50]}
    pool.upload([{"id": name, "boxes": [box(*SURE, embedding=at)]} for name, at in places.items()])
    pool.label({"known": [region(1, 2, 3, 4)]})
    job = pool.run_job(strategy="kcenter-greedy")
    assert [result["id"] for result in pool.results(job)] == ["far", "near"]
    assert job["warnings"] == []


def test_the_boxes_of_the_last_model_do_not_keep_their_embeddings_for_the_next(new_pool):
    pool = task_pool(new_pool, "detection")
    pool.upload([{"id": n, "boxes": [box(*SURE, embedding=[n, 0])]} for n in range(3)])
    pool.upload([{"id": n, "boxes": [box(*TORN)] * 2} for n in range(3)])
    assert any("no box embeddings" in each for each in pool.run_job(strategy="coreset")["warnings"])


def test_a_new_class_does_not_make_the_picks_random(new_pool):
    pool = task_pool(new_pool, "detection", open_classes=True)
    pool.upload([{"id": n, "boxes": [box(*(TORN if n == 7 else SURE))]} for n in range(20)])
    pool.label({"0": [region(1, 2, 3, 4, "unforeseen")]})
    job = pool.run_job(strategy="entropy", batch_size=1)
    assert [(result["id"], result["score"]) for result in pool.results(job)] == [("7", pytest.approx(log(2)))]
    assert any("other classes" in warning for warning in job["warnings"])


def test_a_coco_result_file_with_its_annotations(new_pool, service, tmp_path):
    results = [
        {"image_id": image, "category_id": category, "bbox": [1, 2, 3, 4], "score": score}
        for image, category, score in ((1, 7, 0.99), (1, 9, 0.98), (2, 9, 0.5))
    ]
    annotations = {
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in (1, 2, 3)],
        "categories": [{"id": 7, "name": "b"}, {"id": 9, "name": "a"}],
    }
    for name, content in (("results", results), ("annotations", annotations)):
        (tmp_path / name).write_text(json.dumps(content))
    pool = task_pool(new_pool, "detection")
    with Client(service.url) as client:
        read = ReadOptions(coco_annotations=str(tmp_path / "annotations"))
        client.upload_file(pool.name, tmp_path / "results", "coco", read)
    assert list(ranked(pool)) == ["2", "1", "3"]
    assert pool.next("ann")["data"][0]["data"] == {"image": "2.jpg"}


def test_a_pick_proposes_the_boxes_that_beat_the_background(new_pool):
    pool = new_pool(task="detection", classes=["red", "white"])
    place = {"x": 0.1, "y": 2, "width": 3, "height": 4}
    boxes = [place | {"probabilities": p} for p in ([0.3, 0.2], [0.45, 0.2], [0.1, 0.8])]
    pool.upload([{"id": "full", "boxes": boxes}, {"id": "empty", "boxes": []}, {"id": "bare", "score": 1}])
    pool.run_job(strategy="entropy")
    likely = [place | {"label": "white", "confidence": 0.8}, place | {"label": "red", "confidence": 0.45}]
    proposals = {item["id"]: item["proposal"] for item in pool.next(limit=3)["data"]}
    assert proposals == {"full": likely, "empty": [], "bare": []}
    pool.post("/classes", {"rename": {"red": "white", "white": "red"}})
    assert [result["proposal"] for result in pool.results(pool.run_job(strategy="entropy"))] == [None] * 3
