"""Particular keys on the labelling and review pages, and what a reload or a second tab does to them."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import CLASSES, Visit, ranked, texts
from tests.dashboard.test_boxes import box, drag, images, picture
from tests.dashboard.test_keyboard import LONG_TEXT, STARS
from tests.dashboard.test_ownership import disputed
from tests.support.api import ok

pytestmark = pytest.mark.browser


def history(pool):
    return [(event["id"], event["label"]) for event in pool.get("/labels/history")["data"]]


def test_a_name_that_starts_with_a_digit_is_typed_at_any_pace(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES, open_classes=True), texts(3))
    visit.start_labelling(pool)
    visit.page.keyboard.type("2 f", delay=500)
    visit.page.keyboard.type("actor auth\n\n")
    visit.press("2", "Enter", on="i1")
    visit.sees("All saved")
    assert pool.labels() == {"i0": "2 factor auth", "i1": "outage"}


def test_a_class_that_starts_with_a_digit_has_that_digit(visit, new_pool):
    pool = ranked(new_pool(classes=STARS), texts(3))
    visit.start_labelling(pool)
    visit.press(*"5 stars", "Enter", on="i0")
    visit.press("1", "Enter", on="i1")
    visit.sees("All saved")
    assert pool.labels() == {"i0": "5 stars", "i1": "1 star"}


@pytest.mark.parametrize("second", ["1", "2", "Control+k"])
def test_a_key_within_a_glance_answers_no_unseen_item(new_visit, new_pool, second):
    pool, visit = ranked(new_pool(classes=CLASSES), texts(9)), new_visit()
    visit.start_labelling(pool)
    with visit.at_once():
        visit.page.keyboard.press("1")
        for _ in range(7):
            visit.page.clock.run_for(40)
            visit.page.keyboard.press(second)
    visit.sees("All saved")
    assert (pool.labels(), visit.item.inner_text()) == ({"i0": "billing"}, "i1")


def test_looking_back_changes_nothing_and_one_answer_can_be_corrected(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES), texts(4))
    visit.start_labelling(pool)
    for n in range(3):
        visit.press("1", on=f"i{n}")
    visit.press(*["ArrowLeft"] * 3, on="i3")
    visit.press(*["ArrowRight"] * 4, on="i0")
    visit.press("ArrowLeft", "ArrowLeft", on="i3")
    visit.sees("You answered billing")
    visit.press("2", on="i1")
    expect(visit.item).to_have_text("i3")
    visit.sees("All saved")
    assert history(pool) == [("i0", "billing"), ("i1", "billing"), ("i2", "billing"), ("i1", "outage")]


def test_a_skip_that_is_looked_back_at_takes_a_label(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES, max_skips=1), texts(2))
    visit.start_labelling(pool)
    visit.press("Control+k", on="i0")
    visit.press("ArrowLeft", on="i1")
    visit.press("3", on="i0")
    visit.until(lambda: pool.labels() == {"i0": "other"})


def test_the_page_keys_scroll_a_long_text_that_uses_the_screen(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES), [{"text": "Short"}, {"title": "T", "abstract": LONG_TEXT}])
    stage = visit.page.locator(".stage")
    visit.start_labelling(pool)
    low = stage.bounding_box()["height"]
    visit.press("1", on="i0")
    visit.press("PageDown", on="i1")
    assert stage.evaluate("stage => stage.scrollTop") > 100
    visit.press("PageUp", "PageUp", on="i1")
    expect(stage).to_have_js_property("scrollTop", 0)
    expect(stage.locator("dd").last).to_have_css("text-align", "start")
    assert stage.bounding_box()["height"] > low
    visit.sees("All saved")
    assert (history(pool), visit.item.inner_text()) == ([("i0", "billing")], "i1")


def test_an_arrow_moves_the_caret_in_a_number_that_was_brought_back(visit, new_pool):
    pool = ranked(new_pool(task="regression"), texts(2))
    visit.start_labelling(pool)
    visit.press(*"12", "Enter", on="i0")
    visit.click("Undo")
    visit.press("ArrowRight", "5", "Enter", on="i0")
    visit.sees("All saved")
    assert pool.labels() == {"i0": 125}


def test_digits_outlive_a_removal_a_renaming_and_a_reload(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES), texts(3))
    visit.start_labelling(pool)
    visit.follow("Pools")
    ok(pool.patch(classes=CLASSES[1:]))
    ok(pool.post("/classes", {"rename": {"other": "rest"}, "add": ["refund"]}))
    visit.page.reload()
    visit.page.goto(f"{visit.url}/#{pool.path}/label")
    expect(visit.page.get_by_role("option")).to_have_text(["2outage", "3rest", "4refund"])
    visit.press("2", on="i0")
    visit.until(lambda: pool.labels() == {"i0": "outage"})


def test_choosing_the_next_boxs_class_leaves_the_last_box_alone(visit, new_pool):
    pool = ranked(images(new_pool, box_unit="pixels"), [picture()])
    visit.start_labelling(pool)
    drag(visit, (5, 5), (15, 15))
    visit.press("1", "2", on="i0")
    drag(visit, (25, 5), (35, 15))
    drag(visit, (45, 5), (55, 15))
    visit.press("1", on="i0")
    drag(visit, (65, 5), (75, 15))
    visit.press("Enter", on="i0")
    visit.until(pool.labels)
    colours = {5: "red", 25: "white", 45: "white", 65: "red"}
    assert pool.labels()["i0"] == [box(x, 5, 10, 10, name) for x, name in colours.items()]


def test_a_tab_that_closes_leaves_the_other_its_items(new_visit, new_pool):
    pool, visit = ranked(new_pool(classes=CLASSES), texts(2)), new_visit()
    visit.start_labelling(pool, "A")
    second = Visit(visit.page.context.new_page(), visit.url)
    second.load(f"#{pool.path}/label")
    expect(second.item).to_have_text("i0")
    with second.page.expect_response("**/queries/release"):
        second.follow("Pools")
    assert pool.take("B", 2) == []
    visit.follow("Pools")
    visit.until(lambda: pool.take("B", 2) == ["i0", "i1"])


def test_ticked_classes_stay_in_sight_and_are_undone_one_by_one(visit, new_pool):
    classes = [f"tag {letter}{other}" for letter in "abcdef" for other in "uvwxyz"]
    pool = ranked(new_pool(task="multilabel", classes=classes), texts(2))
    visit.start_labelling(pool)
    visit.press(*"au", "Enter", "Enter", on="i0")
    visit.press(*"fz", "Enter", *"ev", "Enter", "Control+z", on="i1")
    expect(visit.page.get_by_role("button", name="Untick")).to_have_text(["tag fz×"])
    expect(visit.page.get_by_role("button", name="Untick")).to_be_in_viewport()
    visit.press("Enter", on="i1")
    visit.sees("All saved")
    assert history(pool) == [("i0", ["tag au"]), ("i1", ["tag fz"])]


def test_a_recent_class_of_many_takes_two_keys(visit, new_pool):
    classes = [f"card {word}" for word in "abcdefghijkl"] + ["card arrival", "top up"]
    pool = ranked(new_pool(classes=classes), texts(4))
    visit.start_labelling(pool)
    visit.press(*"arr", "Enter", on="i0")
    visit.press("t", "Enter", on="i1")
    visit.press("c", "Enter", on="i2")
    expect(visit.page.get_by_role("option").filter(has_text="recent")).to_have_count(2)
    visit.press("ArrowDown", "Enter", on="i3")
    visit.sees("All saved")
    assert list(pool.labels().values()) == ["card arrival", "top up", "card arrival", "card arrival"]


def test_review_by_keyboard(new_visit, new_pool):
    pool, visit = disputed(new_pool(classes=CLASSES, labels_per_item=2), 3), new_visit()
    page = visit.page
    visit.open(f"#{pool.path}/review")
    cards = page.get_by_role("article")
    expect(cards).to_have_count(3)
    first, second, third = (card.get_attribute("aria-label") for card in cards.all())
    before = pool.labels()
    for key in ("2", "ArrowRight", "2"):
        page.keyboard.press(key)
    expect(cards.nth(1)).to_be_focused()
    page.keyboard.press("e")
    visit.press("3", on=second)
    expect(cards.nth(2)).to_be_focused()
    changed = ({"billing", "outage"} - {before[first]}).pop()
    assert pool.labels() == {first: changed, second: "other", third: before[third]}


def test_review_shows_a_mean_without_binary_noise(visit, new_pool):
    pool = new_pool(task="regression", labels_per_item=2)
    pool.upload([{"id": "i0", "text": "A"}])
    pool.label({"i0": 0.1}, "A")
    pool.label({"i0": 0.2}, "B")
    visit.open(f"#{pool.path}/review")
    expect(visit.page.get_by_role("button", name="Keep")).to_have_text("Keep 0.15")
