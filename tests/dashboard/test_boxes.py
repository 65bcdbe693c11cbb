import base64
import io
import json
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.dashboard.pages import PHONE, ranked

pytestmark = pytest.mark.browser

CLASSES = ["red", "white"]


def picture(width=100, height=50):
    content = io.BytesIO()
    Image.new("RGB", (width, height), "pink").save(content, "PNG")
    return {"image": f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"}


def box(x, y, width, height, label="red"):
    return {"x": x, "y": y, "width": width, "height": height, "label": label}


def images(new_pool, **settings):
    return new_pool(task="detection", classes=CLASSES, embedder=None, **settings)


def on_screen(visit, *points, size=(100, 50)):
    expect(visit.page.locator(".stage .canvas")).to_have_attribute("style", re.compile("ratio"))
    area = visit.page.locator(".stage .canvas").bounding_box()
    return [
        (area["x"] + x * area["width"] / size[0], area["y"] + y * area["height"] / size[1]) for x, y in points
    ]


def drag(visit, start, end, size=(100, 50)):
    mouse, (start, end) = visit.page.mouse, on_screen(visit, start, end, size=size)
    mouse.move(*start)
    mouse.down()
    mouse.move(*end)
    mouse.up()


def test_images_by_mouse_from_a_models_proposals(visit, new_pool):
    pool, page = images(new_pool, box_unit="pixels"), visit.page
    found = [{"x": x, "y": 10, "width": 20, "height": 20, "probabilities": [0.9, 0.05]} for x in (10, 50)]
    pool.upload([{"id": f"i{n}", "score": -n, "data": picture(), "boxes": found} for n in range(3)])
    pool.run_job(strategy="score")
    visit.start_labelling(pool)
    for n in range(3):
        expect(visit.item).to_have_text(f"i{n}")
        expect(page.locator(".box.proposed")).to_have_count(2)
        drag(visit, (20, 20), (20, 20))
        drag(visit, (20, 20), (22, 25))
        drag(visit, (32, 35), (36, 40))
        drag(visit, (60, 20), (60, 20))
        visit.click("Remove")
        drag(visit, (80 + n, 30), (110, 5))
        page.get_by_role("option", name="white").click()
        visit.click("Save 2 boxes")
    visit.sees("Nothing left to label")
    visit.sees("All saved")
    lines = pool.http.get(f"{pool.path}/export", params={"format": "jsonl"}).text.splitlines()
    assert {row["id"]: row["label"] for row in map(json.loads, lines)} == {
        f"i{n}": [box(12, 15, 24, 25), box(80 + n, 5, 20 - n, 25, "white")] for n in range(3)
    }


@pytest.mark.parametrize(
    ("unit", "expected"),
    [("pixels", box(1620, 800, 800, 410)), ("fraction", box(0.405, 0.4, 0.2, 0.205))],
)
def test_a_box_by_keyboard_is_in_the_pools_unit(visit, new_pool, unit, expected):
    shrunk = picture() | {"image_width": 4000, "image_height": 2000}
    pool = ranked(images(new_pool, box_unit=unit), [shrunk, {"text": "No image"}])
    visit.start_labelling(pool)
    on_screen(visit)
    visit.press("+", "1", "ArrowRight", "Shift+ArrowDown", "Space", "2", "Control+z", "Enter", on="i0")
    visit.after_a_look()
    visit.press("Enter", on="i1")
    visit.sees("This item has no image to mark")
    visit.sees("All saved")
    assert pool.labels() == {"i0": [expected]}


def test_a_finger_draws_on_a_zoomed_image_and_two_draw_nothing(new_visit, new_pool):
    pool, visit = ranked(images(new_pool), [picture()]), new_visit(**PHONE)
    page = visit.page
    screen = page.context.new_cdp_session(page)

    def swipe(*fingers):
        paths = [on_screen(visit, *finger) for finger in fingers]
        for kind, points in zip(("touchStart", "touchMove"), zip(*paths, strict=True), strict=True):
            touches = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    visit.start_labelling(pool)
    page.get_by_role("option", name="red").tap()
    page.get_by_role("button", name="Zoom").tap()
    swipe([(40, 20), (60, 30)])
    swipe([(61, 31), (66, 35)])
    swipe([(30, 10), (30, 15)], [(35, 10), (35, 15)])
    visit.click("Save 1 box")
    visit.until(pool.labels)
    assert pool.labels() == {"i0": [box(40, 20, 25, 14)]}


def test_review_shows_each_annotators_boxes_on_the_image(visit, new_pool):
    pool, page = ranked(images(new_pool, labels_per_item=2), [picture()]), visit.page
    first = [box(10, 10, 20, 20), box(50, 25, 25, 25, "white")]
    pool.label({"i0": first}, "A")
    pool.label({"i0": [box(11, 10, 20, 20)]}, "B")
    visit.open(f"#{pool.path}/review")
    expect(page.locator(".box.agreed")).to_have_count(2)
    image, odd = (page.locator(one).first.bounding_box() for one in (".canvas img", ".box:not(.agreed)"))
    assert (odd["x"] - image["x"], odd["height"]) == pytest.approx(
        (image["width"] / 2, image["width"] / 4), abs=1
    )
    visit.click("Change to A")
    visit.until(lambda: pool.labels() == {"i0": first})
