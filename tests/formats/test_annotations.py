import gzip

import pytest

from tests.formats.reading import batches, read, refusal
from tests.formats.samples import ANNOTATIONS, BOXES, COCO, annotated, box, picture, voc, write


@pytest.mark.parametrize("kind", ANNOTATIONS)
def test_boxes_beside_a_folder_are_its_labels(tmp_path, kind):
    items = read(annotated(tmp_path, kind))
    labels = {"images/a.jpg": BOXES["a"], "images/b.jpg": [], "images/c.jpg": None}
    assert {item["id"]: item.get("label") for item in items} == labels
    assert (items[0]["data"]["image_width"], items[0]["data"]["image_height"]) == (200, 100)
    (batch,) = batches(tmp_path)
    assert (batch.settings, batch.label_classes) == (
        {"task": "detection", "box_unit": "pixels"},
        ["cat", "dog"],
    )
    assert batches(tmp_path, "images")[0].labels is None


@pytest.mark.parametrize("kind", ANNOTATIONS)
def test_annotations_may_be_gzipped(tmp_path, kind):
    plain = read(annotated(tmp_path, kind))
    for path in [path for path in tmp_path.rglob("*.*") if path.suffix != ".jpg"]:
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert read(tmp_path) == plain


@pytest.mark.parametrize("name", ["a.json", "metadata.csv", "cut.xml.gz"])
def test_other_files_beside_images_are_told_of(tmp_path, name):
    write(tmp_path, {"a.jpg": picture(), name: gzip.compress(b"<annotation>")[:12]})
    assert name in batches(tmp_path)[0].warnings[0]
    assert not batches(tmp_path, "images")[0].warnings


def test_a_crowd_flag_may_be_text(tmp_path):
    given = [entry | {"iscrowd": "0"} for entry in COCO["annotations"]]
    assert (
        read(write(tmp_path, {"x.json": COCO | {"annotations": given}}) / "x.json")[0]["label"] == BOXES["a"]
    )


def test_a_box_without_area_is_left_out(tmp_path):
    flat = {"image_id": 0, "category_id": 3, "bbox": [5, 5, 0, 0]}
    (batch,) = batches(write(tmp_path, {"x.json": COCO | {"annotations": [flat]}}) / "x.json")
    assert (batch.labels, "no area" in " ".join(batch.warnings)) == ([[], []], True)


def test_keypoints_are_no_polygon(tmp_path):
    files = {"a.jpg": picture(), "a.txt": "0 .5 .5 1 1 .4 .4", "data.yaml": "names: [p]\nkpt_shape: [1, 2]"}
    assert read(write(tmp_path, files))[0]["label"] == [box(0, 0, 200, 100, "p")]


@pytest.mark.parametrize("format", [None, "coco"])
def test_a_coco_file_alone_names_its_images(tmp_path, format):
    path = write(tmp_path, {"x.json": COCO}) / "x.json"
    assert [(item["id"], item["label"]) for item in read(path, format)] == [
        ("a.jpg", BOXES["a"]),
        ("b.jpg", []),
    ]
    assert "--unlabelled" in batches(path, format)[0].warnings[0]
    assert "label" not in read(path, format, unlabelled="[]")[1]


def test_splits_with_the_same_file_names_stay_apart(tmp_path):
    files = {f"images/{split}/1.jpg": picture() for split in ("train", "val")}
    files |= {
        "labels/train/1.txt": "0 .5 .5 1 1",
        "labels/val/1.txt": "1 .5 .5 1 1",
        "classes.txt": "no\nyes\n",
    }
    assert [item["label"][0]["label"] for item in read(write(tmp_path, files))] == ["no", "yes"]


def test_boxes_that_do_not_fit_are_told_of(tmp_path):
    boxes = [box(150, 0, 60, 10, "a")]
    (batch,) = batches(write(tmp_path, {"a.jpg": picture(), "a.xml": voc(boxes), "gone.xml": voc([])}))
    assert batch.labels == [[box(150, 0, 50, 10, "a")]]
    assert [word in " ".join(batch.warnings) for word in ("gone.xml", "cut")] == [True] * 2
    assert "outside" in str(refusal(write(tmp_path, {"a.xml": voc([box(300, 0, 9, 9, "a")])})))


@pytest.mark.parametrize("line", ["0 .5 .5 .2 .2 .9", "0 50 50 20 20", "2 .5 .5 .2 .2"])
def test_a_line_that_is_no_yolo_label_is_named(tmp_path, line):
    write(annotated(tmp_path, "yolo"), {"labels/b.txt": f"\n{line}"})
    assert "b.txt, line 2" in str(refusal(tmp_path))


def test_captions_are_no_annotations_and_folders_can_be_classes(tmp_path):
    write(tmp_path, {"cats/a.jpg": b"", "cats/a.txt": "2 cats on a mat", "b.jpg": b""})
    assert batches(tmp_path)[0].labels is None
    assert batches(tmp_path, label_column="folder")[0].labels == [None, "cats"]
