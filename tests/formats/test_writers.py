from xml.etree import ElementTree

import pytest
from PIL import Image

from nextpick.formats.writers.examples import DataSet, Example
from nextpick.formats.writers.write import write_data_set
from nextpick.images import image_data
from tests.formats.samples import box, picture, span


@pytest.fixture
def export(tmp_path):
    def run(format, task, classes, *rows):
        examples = [Example(item, label, data, {}, "train") for item, label, data in rows]
        write_data_set(format, DataSet(task, classes, "pixels", lambda: iter(examples)), tmp_path)
        return sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file())

    return run


@pytest.mark.parametrize(
    ("text", "end", "tokens"),
    [
        ("李华去杭州。", 2, list("李华去杭州。")),
        ("東京でiPhoneを", 2, ["東", "京", "で", "iPhone", "を"]),
        ("ไปที่นี่", 2, ["ไ", "ป", "ที่", "นี่"]),
        ("Café” ouvert", 4, ["Café", "”", "ouvert"]),
    ],
)
def test_tokens_do_not_depend_on_the_labels(export, tmp_path, text, end, tokens):
    export("conll", "tokens", ["x"], ("1", [span(0, end, "x")], {"text": text}), ("2", [], {"text": text}))
    for sentence in (tmp_path / "train.conll").read_text().strip().split("\n\n"):
        assert [line.split("\t")[0] for line in sentence.split("\n")] == tokens


def test_a_long_text_with_many_spans_is_written(export, tmp_path):
    spans = [span(3 * n, 3 * n + 2, "x") for n in range(60_000)]
    export("conll", "tokens", ["x"], ("1", spans, {"text": "ab " * 60_000}))
    assert (tmp_path / "train.conll").read_text() == "ab\tB-x\n" * 60_000 + "\n"


def test_images_keep_their_names_where_every_disk_allows_it(export):
    data = image_data(picture((8, 8), "PNG"))
    rows = [("a/1.png", "cat"), ("b/1.png", "CON"), ("c/1.png", "cat"), ("nul.png", "cat")]
    assert export("folders", "classification", ["cat", "CON"], *((*row, data) for row in rows)) == [
        "train/CON_/1.png",
        "train/cat/1.png",
        "train/cat/c_1.png",
        "train/cat/nul_.png",
    ]


def test_voc_has_jpeg_files_and_corners_from_one(export, tmp_path):
    name = "a\uffffb"
    export(
        "voc",
        "detection",
        [name],
        ("my cat.png", [box(0, 2, 8, 3, name)], image_data(picture((8, 8), "PNG"))),
    )
    (stem,) = (tmp_path / "ImageSets/Main/train.txt").read_text().split()
    with Image.open(tmp_path / f"JPEGImages/{stem}.jpg") as image:
        assert image.format == "JPEG"
    corners = ElementTree.parse(tmp_path / f"Annotations/{stem}.xml").find("object/bndbox")
    assert {side.tag: side.text for side in corners} == {"xmin": "1", "ymin": "3", "xmax": "8", "ymax": "5"}
