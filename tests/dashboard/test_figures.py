"""The pages say nothing that is not so."""

import pytest
from playwright.sync_api import expect

from tests.support.api import blobs

pytestmark = pytest.mark.browser
BOX = {"x": 0, "y": 0, "width": 1, "height": 1}


def test_counts_agree_with_their_percentages(visit, new_pool):
    pool = new_pool(max_skips=1)
    pool.upload(blobs(20))
    pool.label({"i0": "a"})
    pool.act("skip", "annotator-1", *(f"i{n}" for n in range(1, 11)))
    visit.open()
    expect(visit.page.locator(".pool", has_text=pool.name)).to_contain_text("11 done of 2055.0%")
    visit.follow(pool.name)
    expect(visit.page.locator(".stats")).to_contain_text("Items2055.0% doneLabelled by people1Still open9")
    visit.sees("skipped too often")


def test_a_pool_that_is_held_up_says_why(visit, new_pool):
    pool = new_pool(auto_select=True, queue="nobody")
    pool.upload(blobs(3))
    visit.open(f"#{pool.path}")
    expect(visit.page.locator(".bad.notice")).to_contain_text("No worker serves the queue 'nobody'")
    visit.sees("No report yet")
    expect(visit.page.locator("main")).not_to_contain_text("by themselves")
    pool.patch(queue="default", strategy="score")
    pool.finish(pool.start_job())
    visit.sees("The last ranking failed. No item has a score")


def test_a_goal_does_not_ask_for_labels_that_have_come_since_it_was_judged(visit, new_pool):
    pool = new_pool(auto_select=True, classes=["a", "b"], goal={"kind": "model"})
    pool.upload(blobs(60))
    picks = [item["id"] for item in pool.next(limit=10, wait=60)["data"]]
    pool.label({item: "ab"[n % 2] for n, item in enumerate(picks)})
    visit.open(f"#{pool.path}")
    expect(visit.card("Goal")).to_contain_text("10 labels so far")
    expect(visit.card("Goal")).not_to_contain_text("it needs labels")


def test_boxes_are_counted_and_the_map_keeps_the_readers_place(visit, new_pool):
    pool, page = new_pool(task="detection"), visit.page
    pool.upload([item | {"data": {"text": "Long. " * 100 + "The end."}} for item in blobs(6)])
    pool.label({"i0": [BOX | {"label": "red"}] * 9 + [BOX | {"label": "white"}]})
    visit.open(f"#{pool.path}")
    expect(visit.card("Class balance")).to_contain_text("10 boxes in 2 classesred9 · 90%")

    first, second = pool.picks(strategy="random")[:2]
    pool.get("/map", wait=60)
    visit.follow("Items")
    visit.follow("Map")
    page.locator(".scatter").press("ArrowRight")
    page.keyboard.press("Enter")
    expect(visit.card("Item")).to_contain_text(f"The end.{first}")
    pool.label({first: [BOX | {"label": "red"}] * 2})
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    visit.sees("Labelled (2)")
    expect(page.locator(".tooltip")).to_be_visible()
    expect(page.locator(".tooltip")).to_contain_text(f"Label: 2 red{first}")
    expect(visit.card("Item")).to_contain_text("The end.")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tooltip code")).to_have_text(second)


def test_every_strategy_has_a_colour_of_its_own(visit):
    times = {"count": 1, "p50_seconds": 1, "p95_seconds": 1, "max_seconds": 1}
    rows = [
        {"strategy": f"strategy-{n}", "phase": phase, "period_start": "2026-01-01T00:00:00Z", **times}
        for n in range(20)
        for phase in ("run", "queued")
    ]
    visit.page.route("**/timings?*", lambda route: route.fulfill(json={"data": rows}))
    visit.open("#/timings")
    swatches = visit.card("Run time").locator(".legend .swatch")
    expect(swatches).to_have_count(20)
    assert (
        len(set(swatches.evaluate_all("all => all.map(one => getComputedStyle(one).backgroundColor)"))) == 20
    )
