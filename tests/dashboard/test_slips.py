"""No single action labels an item that nobody saw, or gives a label that was not meant."""

import base64

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import CLASSES, PHONE, PIXEL, ranked, texts

pytestmark = pytest.mark.browser


def test_enter_saves_once_whatever_was_clicked_before(new_visit, new_pool):
    pool = ranked(new_pool(task="multilabel", classes=CLASSES), texts(6))
    visit = new_visit()
    visit.start_labelling(pool)
    visit.click("Skip")
    with visit.at_once():
        visit.press("1", "Enter", "Enter", "Enter", on="i1")
    visit.page.get_by_role("button", name="Undo").focus()
    visit.press("2", "Enter", on="i2")
    visit.after_a_look()
    visit.press("Enter", on="i3")
    visit.sees("No class is ticked")
    visit.sees("All saved")
    assert pool.labels() == {"i1": ["billing"], "i2": ["outage"]}
    visit.press("Enter", on="i3")
    visit.until(lambda: pool.labels().get("i3") == [])


def test_a_typed_class_is_the_one_that_is_stored(new_visit, new_pool):
    pool = ranked(new_pool(classes=["refund", "card_arrival"], open_classes=True), texts(7))
    visit = new_visit()
    visit.start_labelling(pool)
    for n, name in enumerate(["2fa problem", "fund", "card", "12 months"]):
        with visit.at_once():
            visit.press(*name, "Enter", "Enter", on=f"i{n}")
    visit.press(*"ref", "ArrowDown", "Enter", on="i4")
    visit.press("2", "Enter", on="i5")
    expect(visit.item).to_have_text("i6")
    visit.sees("All saved")
    assert list(pool.labels().values()) == [
        "2fa problem",
        "fund",
        "card",
        "12 months",
        "refund",
        "card_arrival",
    ]

    for _ in range(3):
        visit.undo()
    expect(visit.page.locator(".class bdi")).to_have_text(
        ["refund", "card_arrival", "2fa problem", "fund", "card"]
    )
    visit.until(lambda: "12 months" not in pool.get()["classes"])


def test_on_a_phone_a_double_tap_is_one_label_and_an_image_has_room(new_visit, new_pool):
    image = f"data:image/png;base64,{base64.b64encode(PIXEL).decode()}"
    pool = ranked(new_pool(classes=CLASSES), [{"image": image}] * 3)
    visit = new_visit(**PHONE)
    page = visit.page
    visit.start_labelling(pool)
    spot = page.get_by_role("option", name="other").bounding_box()
    with visit.at_once():
        for _ in range(2):
            page.touchscreen.tap(spot["x"] + 20, spot["y"] + 20)
    visit.sees("All saved")
    assert pool.labels() == {"i0": "other"}

    assert page.locator(".stage img").bounding_box()["height"] > 0.45 * PHONE["viewport"]["height"]
    page.get_by_role("button", name="Enlarge the image").tap()
    page.locator("dialog img").tap()
    assert page.locator("dialog img").bounding_box()["width"] == 3 * PHONE["viewport"]["width"]
    visit.press("1", "Escape", "2", on="i1")
    visit.until(lambda: pool.labels() == {"i0": "other", "i1": "outage"})


def test_an_image_that_has_not_arrived_cannot_be_labelled(visit, new_pool, image_host):
    pool, asked = ranked(new_pool(classes=CLASSES), [{"image": f"{image_host}/pixel.png?slow"}]), []
    visit.page.route("**/pixel.png?slow", lambda route: asked.append(route))
    visit.start_labelling(pool)
    visit.press("1", on="i0")
    visit.sees("The image is still loading")
    visit.until(lambda: asked)
    asked[0].continue_()
    expect(visit.page.locator(".stage img")).to_have_js_property("complete", True)
    visit.press("2", on="i0")
    visit.until(lambda: pool.labels() == {"i0": "outage"})
