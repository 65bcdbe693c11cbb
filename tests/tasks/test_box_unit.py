import io

import numpy as np
import pytest
from PIL import Image

from nextpick.images import decode_image, image_data, image_size, unpack_data_uri
from tests.support.api import ApiPool, ok, refused


def photograph(width, height, **options):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    Image.fromarray(pixels).save(content := io.BytesIO(), "JPEG", **options)
    return content.getvalue()


def box(x, width):
    return [{"x": x, "y": 0, "width": width, "height": 1, "label": "a"}]


@pytest.fixture
def http(embedded):
    with embedded.client() as client:
        yield client


def test_a_shrunken_image_keeps_its_upright_size():
    (turned := Image.Exif())[0x0112] = 6
    data = image_data(photograph(1600, 400, exif=turned))
    assert decode_image(unpack_data_uri(data["image"])).size == (256, 1024)
    assert image_size(data) == (400, 1600)


@pytest.mark.parametrize(
    ("unit", "big", "small"), [("pixels", 1600, 8), ("fraction", 1, 1), ("percent", 100, 100)]
)
def test_a_box_must_lie_inside_its_image(http, unit, big, small):
    pool = ApiPool(http, task="detection", box_unit=unit, embedder=None, auto_select=False)
    images = {"big": photograph(1600, 400), "small": photograph(8, 8)}
    ok(pool.send([{"id": name, "data": image_data(content)} for name, content in images.items()]))
    for item, side in (("big", big), ("small", small)):
        for outside in (box(side / 2, side * 0.51), box(-side / 10, side / 2)):
            assert (
                "leaves the image"
                in refused(pool.send_labels({item: outside}), 422, "invalid_label")["detail"]
            )
            refused(pool.send([{"id": item, "label": outside}]), 422, "invalid_label")
        assert pool.label({item: box(side / 2, side / 2)})["recorded"] == 1
    refused(http.patch(pool.path, json={"box_unit": None}), 409, "box_unit_fixed")


def test_a_pool_without_a_unit_takes_any_box(http):
    pool = ApiPool(http, task="detection", embedder=None, auto_select=False)
    ok(pool.send([{"id": "a", "data": image_data(photograph(8, 8))}]))
    assert pool.label({"a": box(-5, 500)})["recorded"] == 1
