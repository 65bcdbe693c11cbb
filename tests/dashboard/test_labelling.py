import base64
import json
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from nextpick_server.core.db import Database
from nextpick_server.store import keys
from tests.dashboard.pages import CLASSES, HOSTILE, PIXEL, ranked, texts, tickets, true_class
from tests.support.api import ApiPool, ok

pytestmark = pytest.mark.browser


def test_thirty_labels_by_keyboard_bring_a_new_ranking_with_timings(visit, embedded):
    page, visit.url = visit.page, embedded.url
    with embedded.client() as http:
        pool = ApiPool(http, classes=CLASSES, auto_select=True, batch_size=20)
        pool.upload(tickets(120))
        visit.load(f"#{pool.path}/label")
        expect(page.get_by_label("Your name")).to_be_focused()
        page.keyboard.type("annotator-1\n")
        expect(visit.item).to_be_visible()
        first = pool.get()["ranking"]["job"]

        given = {}
        for _ in range(30):
            item = visit.item.inner_text()
            given[item] = true_class(item)
            visit.press(str(CLASSES.index(given[item]) + 1), on=item)
            expect(visit.item).not_to_have_text(item)
        visit.sees("All saved")
        assert len(given) == 30
        assert pool.labels() == given

        visit.follow(re.compile(r"Round ([2-9]|\d\d)"))
        expect(visit.card("Time by phase")).to_contain_text(re.compile(r"select.*\d m?s"))
        assert page.url.rpartition("/")[2] != first
        visit.follow("Compare with other runs")
        expect(visit.card("auto")).to_contain_text(re.compile("whole run.*queue wait.*select"))
        page.get_by_role("group", name="Run time").press("ArrowRight")
        visit.sees(re.compile("auto: p50 .*, p95"))
        visit.until(lambda: pool.get()["counts"]["leased"] == 0)
    assert all(url.startswith(embedded.url) for url in visit.requests)


def test_search_skip_and_undo(visit, new_pool):
    classes = [f"topic_{n}" for n in range(300)] + ["card_arrival", "Café_closed"]
    pool = ranked(new_pool(classes=classes), texts(4))
    visit.start_labelling(pool)
    visit.press(*"arr car", "Enter", on="i0")
    visit.press(*"cafe", "Enter", on="i1")
    visit.press("Control+k", on="i2")
    visit.press(*"29", "ArrowDown", "Enter", on="i3")
    visit.sees("Nothing left to label")
    visit.sees("All saved")
    assert pool.labels() == {"i0": "card_arrival", "i1": "Café_closed", "i3": "topic_290"}
    assert (pool.take("annotator-1"), pool.take("annotator-2")) == ([], ["i2"])

    for item in ("i3", "i2", "i1"):
        visit.undo()
        expect(visit.item).to_have_text(item)
    visit.press(*"topic 7", "Enter", on="i1")
    visit.sees("All saved")
    assert pool.labels() == {"i0": "card_arrival", "i1": "topic_7"}


def test_a_held_key_labels_one_item_and_leases_are_renewed(visit, new_pool):
    pool = ranked(new_pool(classes=["2", "1"], lease_seconds=1), texts(3))
    visit.start_labelling(pool)
    for _ in range(3):
        visit.page.keyboard.down("1")
    with visit.page.expect_response(lambda r: "renew" in r.url and r.json()["renewed"] == ["i1", "i2"]):
        visit.sees("All saved")
    visit.page.keyboard.up("1")
    assert pool.labels() == {"i0": "1"}

    pool.label({"i1": "2", "i2": "2"}, "annotator-2")
    visit.sees("someone else may have labelled it")
    visit.press("Control+k", on="i1")
    visit.sees("Nothing left to label")


def test_labels_outlive_a_failing_service_and_a_reload(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES), texts(8))
    page = visit.page
    visit.allow_errors("503|ERR_FAILED")

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    visit.start_labelling(pool)
    page.route("**/labels", lose_the_answer)
    visit.press("1", on="i0")
    visit.sees("1 answer not saved yet")
    page.route("**/labels", lambda route: route.fulfill(status=503, body="A proxy's page"))
    # Sent again as something new, the label whose answer was lost would undo this correction.
    pool.label({"i0": "other"}, "annotator-1")
    visit.press("2", on="i1")
    visit.press("3", on="i2")
    visit.undo()
    visit.press("1", on="i2")
    page.reload()
    visit.sees("5 answers not saved yet")
    expect(visit.item).to_have_text("i3")
    with page.expect_download() as download:
        visit.click("Download")
    lines = download.value.path().read_text().splitlines()
    assert [json.loads(line)["label"] for line in lines] == ["billing", "outage", "other", None, "billing"]
    assert pool.labels() == {"i0": "other"}

    page.unroute("**/labels")
    visit.sees("All saved")
    assert pool.labels() == {"i0": "other", "i1": "outage", "i2": "billing"}


def test_a_refused_label_is_shown_and_holds_up_no_other(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES), texts(3))
    visit.allow_errors("422")
    before = pool.get()
    visit.page.route(f"**{pool.path}", lambda route: route.fulfill(json=before))
    visit.start_labelling(pool)
    ok(pool.patch(classes=CLASSES[:2]))
    visit.press("3", on="i0")
    visit.press("1", on="i1")
    visit.sees("the pool has no class 'other'")
    visit.until(lambda: pool.labels() == {"i1": "billing"})
    ok(pool.post("/classes", {"add": ["other"]}))
    visit.click("Send again")
    visit.sees("All saved")
    assert pool.labels() == {"i0": "other", "i1": "billing"}


def test_the_wait_for_embeddings_shows_how_far_they_are(visit, new_pool):
    pool = new_pool(classes=CLASSES)
    embedding = {
        "state": "running",
        "model": "a-model",
        "total": 5000,
        "done": 64,
        "skipped": 0,
        "error": None,
    }
    state = pool.get("") | {"embedding": embedding}
    visit.page.route(f"**{pool.path}", lambda route: route.fulfill(json=state))
    visit.page.route(
        "**/queries/next?*",
        lambda route: route.fulfill(json={"data": [], "reason": "computing", "notices": []}),
    )
    visit.open(f"#{pool.path}/label", annotator="annotator-1")
    visit.sees("64 of 5,000 items")
    embedding["done"] = 128
    visit.sees("128 of 5,000 items")


def test_a_pool_without_classes_gets_them_from_the_keyboard(visit, new_pool):
    pool = ranked(new_pool(task="multilabel"), texts(2))
    visit.start_labelling(pool)
    visit.sees("This pool has no classes yet")
    visit.press(*"urgent", "Enter", "Enter", *"billing", "Enter", "Enter", "Enter", on="i0")
    visit.until(lambda: pool.get()["classes"] == ["billing", "urgent"])
    expect(visit.page.get_by_role("option")).to_have_text(["2urgent", "1billing"])
    visit.press("2", "Enter", "Enter", on="i1")
    visit.sees("All saved")
    assert pool.labels() == {"i0": ["billing", "urgent"], "i1": ["urgent"]}


def test_text_stays_text_and_images_come_only_from_allowed_places(visit, new_pool, image_host):
    elsewhere = image_host.replace("127.0.0.1", "localhost")
    images = [
        f"data:image/png;base64,{base64.b64encode(PIXEL).decode()}",
        f"{image_host}/pixel.png",
        f"{elsewhere}/pixel.png",
        "/home/user/cat.png",
    ]
    pool = ranked(new_pool(classes=[HOSTILE]), [{"text": HOSTILE}, *({"image": image} for image in images)])
    page = visit.page
    visit.start_labelling(pool, HOSTILE)
    for place in (".stage p", ".class bdi", ".heading bdi"):
        expect(page.locator(place)).to_have_text(HOSTILE)
    expect(page.locator("main img, main b")).to_have_count(0)
    visit.until(lambda: images[1] in visit.requests)
    for item in ("i0", "i1"):
        visit.press("1", on=item)
        expect(page.locator(".stage img")).to_have_js_property("naturalWidth", 1)
    visit.press("1", on="i2")
    visit.sees(f"Images from {elsewhere} are not shown")
    visit.press("1", on="i3")
    visit.sees("A browser cannot load this image")
    assert images[2] not in visit.requests


def test_an_annotate_only_key_signs_in_labels_and_outlives_its_revocation(visit, new_pool, service):
    pool = ranked(new_pool(classes=CLASSES), texts(3))
    with closing(Database(service.database_url)) as db, db.write() as conn:
        key = keys.create(conn, "annotator-9", [keys.Scope.ANNOTATE], [pool.name])
        successor = keys.create(conn, "a new key", [keys.Scope.ANNOTATE], [pool.name], "annotator-9")
    page = visit.page
    visit.load()
    expect(page.get_by_label("API key")).to_be_focused()
    assert visit.unexpected_errors() == []
    visit.allow_errors("401")
    page.keyboard.type("wrong\n")
    visit.sees("The API key is unknown")
    visit.sign_in(key)
    expect(page.get_by_role("article")).to_have_count(1)
    expect(page.get_by_role("link", name="Jobs")).to_have_count(0)
    visit.follow("Label")
    visit.click("Start labelling")
    visit.press("2", on="i0")
    visit.sees("All saved")
    assert pool.get("/labels")["data"][0]["annotators"] == ["annotator-9"]

    page.route("**/labels", lambda route: route.abort())
    visit.allow_errors("ERR_FAILED")
    visit.press("3", on="i1")
    with closing(Database(service.database_url)) as db, db.write() as conn:
        keys.revoke(conn, key.split("_")[1])
    expect(page.get_by_label("API key")).to_be_visible()
    page.unroute("**/labels")
    visit.sees("1 answer not saved yet")
    visit.sign_in(successor)
    visit.sees("All saved")
    assert pool.labels() == {"i0": "outage", "i1": "other"}
    visit.click("Sign out")
    expect(page.get_by_label("API key")).to_be_visible()
    assert successor not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_what_holds_a_pool_up_is_shown_and_so_is_a_reached_goal(visit, new_pool):
    pool = new_pool(classes=CLASSES, queue="unserved", auto_select=True)
    pool.upload(tickets(3))
    visit.open(f"#{pool.path}/label", annotator="annotator-1")
    visit.until(lambda: pool.next()["notices"])
    visit.sees(pool.next()["notices"][0]["message"])
    reached = {"data": [], "reason": "exhausted", "goal_reached": True, "notices": []}
    visit.page.route("**/queries/next?*", lambda route: route.fulfill(json=reached))
    visit.sees("The goal is reached")
    expect(visit.page.locator(".notice")).to_have_count(0)


def test_a_number_is_typed_checked_and_taken_back(visit, new_pool):
    pool = ranked(new_pool(task="regression"), texts(3))
    visit.start_labelling(pool)
    visit.press(*"1,250", "Enter", on="i0")
    visit.sees("could mark decimals or thousands")
    visit.press("Backspace", "Enter", on="i0")
    visit.press("0", "Enter", on="i1")
    visit.press(*"-3e2", "ArrowLeft", "Enter", on="i2")
    visit.sees("All saved")
    assert pool.labels() == {"i0": 1.25, "i1": 0, "i2": -300}
    visit.page.keyboard.press("Control+z")
    expect(visit.page.get_by_label("Value")).to_have_value("-300")
    visit.press("7", "Enter", on="i2")
    visit.until(lambda: pool.labels().get("i2") == 7)
