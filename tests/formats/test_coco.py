import json
from pathlib import Path

import pytest

from tests.formats.reading import batches, read, refusal, text_file

RESULT = {"image_id": 5, "category_id": 10, "bbox": [1, 2, 3, 4], "score": 0.5}
ANNOTATIONS = {
    "images": [{"id": 4, "file_name": "4.jpg", "width": 8, "height": 6}, {"id": 5}],
    "categories": [{"id": 10, "name": "dog"}, {"id": 2, "name": "cat"}],
}


@pytest.fixture
def annotations(tmp_path):
    return str(text_file(tmp_path / "annotations.json", json.dumps(ANNOTATIONS)))


def results(folder, *changes):
    return text_file(folder / "results.json", json.dumps([RESULT | change for change in changes]))


def test_a_score_goes_to_the_predicted_class_alone(tmp_path):
    path = results(tmp_path, {"score": 1}, {}, {"score": 0.125, "category_id": 2}, {"scores": [0.5, 0.25]})
    assert batches(path, "coco")[0].classes == ["2", "10"]
    (item,) = read(path, "coco")
    assert item["box_probabilities"] == [[0, 1], [0, 0.5], [0.125, 0], [0.5, 0.25]]


def test_annotations_add_names_and_images_without_boxes(tmp_path, annotations):
    path = results(tmp_path, {})
    assert batches(path, "coco", coco_annotations=annotations)[0].classes == ["cat", "dog"]
    assert read(path, "coco", coco_annotations=annotations) == [
        {
            "id": "4",
            "boxes": [],
            "box_probabilities": [],
            "data": {"image": "4.jpg"},
            "metadata": {"width": 8, "height": 6},
        },
        {"id": "5", "boxes": [[1, 2, 3, 4]], "box_probabilities": [[0, 0.5]]},
    ]


@pytest.mark.parametrize(
    "change", [{"image_id": 6}, {"category_id": 3}, {"bbox": [1, 2]}, {"score": 7}, {"scores": [1]}]
)
def test_a_bad_result_names_its_image(tmp_path, annotations, change):
    error = refusal(results(tmp_path, change), "coco", coco_annotations=annotations)
    assert (error.item, error.field) == (str(change.get("image_id", 5)), *change)


def test_results_find_their_images_by_file_name():
    cases = Path(__file__).parent / "cases"
    items = read(cases / "coco-results.json", "coco", coco_annotations=str(cases / "coco-annotations.json"))
    assert [(item["data"]["image"], item["boxes"]) for item in items] == [
        ("0001.jpg", [[1, 1, 5, 5]]),
        ("0002.jpg", [[1, 1, 4, 5]]),
        ("0003.jpg", []),
    ]


def test_a_box_without_area_is_dropped_with_a_warning(tmp_path):
    path = results(tmp_path, {}, {"bbox": [1, 1, 0, 4]})
    assert read(path, "coco")[0]["boxes"] == [[1, 2, 3, 4]]
    assert "no area" in batches(path, "coco")[0].warnings[0]
