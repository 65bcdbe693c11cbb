"""The box head through the service. The encoder is random, so an object is a patch of one colour."""

import numpy as np
import pytest
from PIL import Image

from nextpick.formats.boxes import converted
from nextpick.images import inline_image
from nextpick_server.tasks import TASKS
from nextpick_worker.models.heads import box_head
from tests.embedding import tiny
from tests.embedding.test_spans import ranked
from tests.support.in_process import InProcess

ORIGINAL = (1200, 600)


def scene(number):
    """An item whose image was shrunk to a tenth, and its boxes in the original's pixels."""
    rng, image, boxes = np.random.default_rng(number), Image.new("RGB", (120, 60), "grey"), []
    for left, colour in zip((0, 60), rng.permutation(["red", "blue"]).tolist(), strict=True):
        x, y = left + int(rng.integers(40)), int(rng.integers(48))
        image.paste(colour, (x, y, x + 20, y + 12))
        boxes.append({"x": 10 * x, "y": 10 * y, "width": 200, "height": 120, "label": colour})
    data = {"image": inline_image(tiny.saved(image)), "image_width": 1200, "image_height": 600}
    return {"id": str(number), "data": data}, boxes


@pytest.fixture(scope="module")
def service(tmp_path_factory, models):
    with InProcess(tmp_path_factory.mktemp("boxes"), embedders=f"{models.folder}/*") as running:
        yield running


@pytest.fixture(scope="module")
def embedder(models):
    return tiny.patch_model(models.folder / "patches")


@pytest.fixture
def scenes(new_pool, embedder):
    def make(**settings):
        pool = new_pool(**{"task": "detection", "embedder": embedder, "classes": ["red", "blue"]} | settings)
        pool.upload([scene(number)[0] for number in range(16)])
        return pool

    return make


def truth(number, unit):
    return converted(scene(int(number))[1], ORIGINAL, "pixels", unit or "pixels")


@pytest.mark.parametrize("unit", [None, "percent"])
def test_the_head_ranks_and_proposes_boxes_in_the_pools_unit(scenes, unit):
    pool = scenes(box_unit=unit)
    assert not any(pick["proposal"] for pick in ranked(pool))
    pool.label({str(number): truth(number, unit) for number in range(10)})
    job = pool.run_job()
    assert job["diagnostics"]["probabilities"] == "head"
    picks = pool.results(job)
    agreement = [TASKS["detection"].agreement(pick["proposal"], truth(pick["id"], unit)) for pick in picks]
    assert len(picks) == 6
    assert np.mean(agreement) > 0.8
    for pick in picks:
        pool.label(
            {pick["id"]: [{k: v for k, v in box.items() if k != "confidence"} for box in pick["proposal"]]}
        )


def test_boxes_in_an_undeclared_unit_teach_nothing_and_the_job_says_so(scenes):
    pool = scenes()
    pool.label({"0": truth(0, "fraction")})
    job = pool.run_job()
    assert any("box_unit" in warning for warning in job["warnings"])
    assert not any(pick["proposal"] for pick in pool.results(job))


def test_the_callers_boxes_come_before_the_heads(scenes, monkeypatch):
    monkeypatch.setattr(box_head, "STEPS", 10)
    pool = scenes()
    pool.label({"0": truth(0, None)})
    pool.upload(
        [{"id": "1", "boxes": [{"x": 1, "y": 1, "width": 5, "height": 5, "probabilities": [0.9, 0]}]}]
    )
    assert {pick["predicted_by"] for pick in ranked(pool)} == {"caller"}
    pool.patch(probability_source="head")
    assert {pick["predicted_by"] for pick in ranked(pool)} == {"head"}


def test_a_pretrained_detector_proposes_the_classes_that_the_pool_shares_with_it(scenes, models):
    pool = scenes(classes=["bird", "Cat"], pretrained_model=tiny.detector(models.folder / "detector"))
    job = pool.run_job(batch_size=3)
    assert any("knows no 'bird'" in warning for warning in job["warnings"])
    cat = {"x": 300, "y": 150, "width": 600, "height": 300, "label": "Cat", "confidence": 0.9094}
    assert [(pick["predicted_by"], pick["proposal"]) for pick in pool.results(job)] == [
        ("pretrained", [cat])
    ] * 3
    pool.patch(classes=["bird"])
    assert any("such as dog, cat" in warning for warning in pool.run_job()["warnings"])


def test_a_box_in_or_around_a_surer_one_of_its_class_is_nested():
    corners = np.array([[2, 2, 6, 6], [3, 3, 4, 4], [0, 0, 9, 9], [3, 3, 4, 4], [5, 5, 8, 8]], np.float32) / 9
    chances = np.eye(2, dtype=np.float32)[[0, 0, 0, 1, 1]]
    nested = box_head.are_nested(box_head.Detections(corners, chances))
    assert nested.tolist() == [False, True, True, False, False]
    assert not len(box_head.are_nested(box_head.Detections(corners[:0], chances[:0])))
