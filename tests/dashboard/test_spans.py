import json
import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import HOSTILE, PHONE, ranked

pytestmark = pytest.mark.browser

CLASSES = ["person", "place"]
TEXT = "😀 Obama's team saw New York City today"


def span(words, label, text=TEXT):
    return {"start": text.index(words), "end": text.index(words) + len(words), "label": label}


def posts(new_pool, *texts, **settings):
    pool = new_pool(task="tokens", classes=CLASSES, embedder=None, **settings)
    return ranked(pool, [{"text": text} for text in texts])


def middle_of(visit, word):
    """Where it is on the screen."""
    find = """(piece, word) => {
        const [range, start] = [new Range(), piece.textContent.indexOf(word)];
        range.setStart(piece.firstChild, start);
        range.setEnd(piece.firstChild, start + word.length);
        const { x, y, width, height } = range.getBoundingClientRect();
        return [x + width / 2, y + height / 2];
    }"""
    return visit.page.locator(".stage [data-start]", has_text=re.compile(word)).evaluate(find, word)


def drag(visit, first, last):
    mouse = visit.page.mouse
    mouse.move(*middle_of(visit, first))
    mouse.down()
    mouse.move(*middle_of(visit, last))
    mouse.up()


def test_posts_by_keyboard_alone_and_partly_offline(visit, new_pool):
    texts = [f"{'😀 ' * (n % 2)}Ada{n}'s in São Paulo." for n in range(6)]
    pool, page = posts(new_pool, *texts), visit.page
    visit.allow_errors("ERR_FAILED")
    visit.start_labelling(pool)
    for n in range(6):
        if n == 3:
            visit.sees("All saved")
            page.route("**/labels", lambda route: route.abort())
        place = ["End", "ArrowLeft", "Shift+ArrowLeft", *(["2"] if n % 3 else ["p", "l", "Enter"])]
        visit.press(*["ArrowRight"] * (n % 2), "1", *place, "Enter", on=f"i{n}")
    visit.sees("3 answers not saved yet")
    page.unroute("**/labels")
    visit.sees("All saved")
    lines = pool.http.get(f"{pool.path}/export", params={"format": "jsonl"}).text.splitlines()
    assert {row["id"]: row["label"] for row in map(json.loads, lines)} == {
        f"i{n}": [span(f"Ada{n}", "person", text), span("São Paulo", "place", text)]
        for n, text in enumerate(texts)
    }


def test_proposals_are_corrected_and_each_step_can_be_undone(visit, new_pool):
    pool, page = posts(new_pool, TEXT, HOSTILE), visit.page
    proposal = [
        span("bama", "place"),
        span("team", "gone"),
        span("New York", "place"),
        span("today", "person"),
    ]

    def propose(route):
        answer = route.fetch().json()
        for item in answer["data"]:
            item["proposal"] = [part | {"confidence": 0.6} for part in proposal if item["id"] == "i0"]
        route.fulfill(json=answer)

    page.route("**/queries/next?*", propose)
    visit.start_labelling(pool)
    tags = page.locator(".stage .tag")
    expect(page.locator(".tag.proposed")).to_have_text(["place", "place", "person"])
    visit.press("Space", "1", "Space", "Shift+ArrowRight", "2", "Space", "Delete", on="i0")
    expect(tags).to_have_text(["person", "place"])
    visit.click("Remove all")
    visit.press("Control+z", "Control+k", on="i0")
    expect(page.locator(".stage p")).to_have_text(HOSTILE)
    visit.undo()
    visit.sees("All saved")
    page.reload()
    visit.press("Enter", on="i0")
    visit.until(pool.labels)
    assert pool.labels() == {"i0": [span("bama", "person"), span("New York City", "place")]}
    visit.undo()
    expect(tags).to_have_text(["person", "place"])
    visit.until(lambda: pool.labels() == {})


def test_a_mouse_snaps_to_words_unless_told_not_to(visit, new_pool):
    pool, page = posts(new_pool, TEXT), visit.page
    visit.start_labelling(pool)
    drag(visit, "Ci", "ew")
    page.get_by_role("option", name="place").click()
    page.get_by_label("Nest spans").check()
    page.mouse.click(*middle_of(visit, "York"))
    page.keyboard.press("1")
    page.get_by_label("Snap to words").uncheck()
    page.mouse.click(*middle_of(visit, "O"))
    page.keyboard.down("Shift")
    page.mouse.click(*middle_of(visit, "b"))
    page.keyboard.up("Shift")
    visit.press("1", "Enter", on="i0")
    visit.until(pool.labels)
    assert pool.labels()["i0"] == [
        span("Ob", "person"),
        span("New York City", "place"),
        span("York", "person"),
    ]


def test_arrows_move_by_line_through_a_long_text(visit, new_pool):
    text = "".join(f"😀 line{n} of many\n\n" for n in range(2000))
    pool = posts(new_pool, text)
    visit.start_labelling(pool)
    visit.press("ArrowRight", "ArrowDown", "1", "End", "ArrowLeft", "ArrowLeft", "ArrowUp", "2", on="i0")
    expect(visit.page.locator("mark.selected")).to_be_in_viewport()
    visit.press("Enter", on="i0")
    visit.until(pool.labels)
    assert pool.labels()["i0"] == [span("line1", "person", text), span("line1998", "place", text)]


def test_two_taps_select_a_span(new_visit, new_pool):
    pool, visit = posts(new_pool, TEXT), new_visit(**PHONE)
    visit.start_labelling(pool)
    for words, name in ((["Obama"], "person"), (["New", "City"], "place")):
        for text in words:
            visit.page.touchscreen.tap(*middle_of(visit, text))
        visit.page.get_by_role("option", name=name).tap()
    visit.page.get_by_role("button", name="Save 2 spans").tap()
    visit.until(pool.labels)
    assert pool.labels()["i0"] == [span("Obama", "person"), span("New York City", "place")]


def test_review_shows_where_spans_differ_and_corrects_them(visit, new_pool):
    pool, page = posts(new_pool, TEXT, labels_per_item=2), visit.page
    pool.label({"i0": [span("Obama", "person"), span("New York", "place")]}, "A")
    pool.label({"i0": [span("New York City", "place")]}, "B")
    visit.open(f"#{pool.path}/review")
    expect(page.locator("mark.agreed")).to_have_text(["New York", "New York City"])
    expect(page.locator("mark:not(.agreed)")).to_have_text(["Obama"])
    visit.click("Other…")
    visit.press("ArrowRight", "1", "Escape", "Enter", on="i0")
    visit.sees("Settled as 1 place, 1 person")
    assert pool.labels()["i0"] == [span("Obama", "person"), span("New York City", "place")]
