import base64
import csv

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import CLASSES, HOSTILE, PIXEL, ranked, texts, tickets, true_class
from tests.support.api import blobs, ok

pytestmark = pytest.mark.browser


def listed(visit):
    return visit.card("The items").locator("button.opens")


def test_a_lead_filters_corrects_offers_and_downloads(visit, new_pool):
    pool, page = new_pool(classes=CLASSES), visit.page
    pool.upload([item | {"metadata": {"year": 2000 + n}} for n, item in enumerate(tickets(60))])
    pool.label({"i1": "billing", "i2": "billing", "i3": "other"}, HOSTILE)
    visit.open(f"#{pool.path}")
    visit.card("Class balance").get_by_role("link", name="billing").click()
    expect(listed(visit)).to_have_text(["Ticket i1", "Ticket i2"])

    listed(visit).first.click()
    expect(visit.card("Votes")).to_contain_text(f"{HOSTILE}billing")
    visit.click("Correct…")
    page.get_by_role("dialog").get_by_role("option", name="outage").click()
    expect(visit.card("Votes")).to_contain_text("(decision)outage")
    visit.click("Close")
    page.get_by_label("Select i2").check()
    visit.click("Offer again")
    visit.agree("Withdraw and offer again")
    visit.sees("Put 1 item at the front")
    assert (pool.labels(), pool.take("A")) == ({"i1": "outage", "i3": "other"}, ["i2"])

    page.get_by_label("Class", exact=True).select_option("")
    visit.sees("The first 48 of 60 items")
    page.get_by_text("Filter by metadata").click()
    page.get_by_label("Comparison").select_option("is at least")
    page.get_by_label("Value").fill("2010")
    visit.click("Add the filter")
    visit.sees("The first 48 that match")
    page.get_by_label("Select the items shown").check()
    visit.click("Select all that match")
    visit.sees("50 selected")
    visit.click("Correct…")
    page.get_by_role("dialog").get_by_role("option", name="billing").click()
    visit.sees("Labelled 50 items")
    assert pool.labels() == {"i1": "outage", "i3": "other"} | {f"i{n}": "billing" for n in range(10, 60)}

    page.get_by_label("Search for").fill("TICKET i1")
    visit.click("Search")
    expect(listed(visit)).to_have_count(10)
    with page.expect_download() as download:
        visit.click("Download")
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["id"] for row in rows] == [f"i{n}" for n in range(10, 20)]


def test_similar_images_are_found_and_labelled_next(visit, new_pool):
    pool, image = new_pool(classes=CLASSES), f"data:image/png;base64,{base64.b64encode(PIXEL).decode()}"
    pool.upload([item | {"data": {"image": image}} for item in blobs(9)])
    visit.open(f"#{pool.path}/browse", annotator="annotator-1")
    expect(visit.page.locator(".gallery img")).to_have_count(9)
    listed(visit).nth(1).click()
    visit.click("Find similar")
    expect(listed(visit)).to_have_count(8)
    nearest = listed(visit).first.get_attribute("title")
    assert true_class(nearest) == true_class("i1")
    visit.page.get_by_label(f"Select {nearest}").check()
    visit.click("Label next")
    visit.sees("Put 1 item at the front")
    visit.follow("Label")
    expect(visit.item).to_have_text(nearest)


def test_a_confusion_and_a_region_of_the_map_lead_to_their_items(visit, new_pool):
    pool, page = new_pool(classes=CLASSES, holdout_share=0.5), visit.page
    pool.upload(tickets(120))
    results = pool.results(pool.run_job(strategy="random", batch_size=70))
    held_out = [one["id"] for one in results if "for the holdout" in one["explanation"]["reason"]]
    slip = next(item for item in held_out if true_class(item) == "outage")
    pool.label({one["id"]: true_class(one["id"]) for one in results} | {slip: "billing"})
    visit.open(f"#{pool.path}")
    visit.card("Results by class").get_by_role("row").nth(1).get_by_role("link", name="outage").click()
    expect(listed(visit)).to_have_text([f"Ticket {slip}"])

    points = pool.get("/map", wait=60)["result"]["points"]
    page.set_viewport_size({"width": 900, "height": 900})
    visit.follow("Map")
    box = page.locator(".scatter").bounding_box()
    page.mouse.move(box["x"] + 2, box["y"] + 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] - 2, steps=3)
    page.mouse.up()
    visit.sees("A region of the map")
    page.get_by_label("Select the items shown").check()
    if visit.page.get_by_role("button", name="Select all that match").count():
        visit.click("Select all that match")
    visit.sees(f"{sum(point['x'] <= 0.5 for point in points)} selected")


def test_an_annotator_reads_the_guidelines_leaves_a_note_and_corrects_one_answer(
    visit, new_visit, new_pool, http
):
    pool = ranked(new_pool(classes=CLASSES, guidelines=f"Refunds are billing. {HOSTILE}"), texts(5))
    pool.label({"i4": "other"}, "B")
    key = ok(http.post("/keys", json={"name": pool.name, "scopes": ["annotate"], "pools": [pool.name]}))
    own = new_visit()
    own.load(f"#{pool.path}/label")
    own.sign_in(key["secret"])
    expect(own.card("Guidelines")).to_contain_text(HOSTILE)
    own.press("1", on="i0")
    own.press("1", on="i1")
    own.after_a_look()
    own.click("Note for the lead")
    own.page.get_by_label("What is unclear?").press_sequentially("Is it 2 tickets?")
    own.click("Skip the item")
    expect(own.item).to_have_text("i3")

    own.follow("Your answers")
    expect(own.card("Your answers").locator("td.content")).to_have_text(["Ticket i1", "Ticket i0"])
    own.after_a_look()
    own.click("Change the answer for i0")
    own.page.get_by_role("dialog").get_by_role("option", name="outage").click()
    own.until(lambda: pool.labels() == {"i0": "outage", "i1": "billing", "i4": "other"})

    visit.open(f"#{pool.path}/browse?state=skipped")
    expect(visit.card("The items").get_by_role("row").nth(1)).to_contain_text("Is it 2 tickets?")
