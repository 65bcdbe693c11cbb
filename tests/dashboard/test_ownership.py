"""A label belongs to whoever gave it, on the labelling and review pages."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import CLASSES, Visit, ranked, texts
from tests.support.api import ok

pytestmark = pytest.mark.browser


def new_key(http, name, scope="annotate", **options):
    return ok(http.post("/keys", json={"name": name, "scopes": [scope], **options}))["secret"]


def disputed(pool, count):
    pool.upload([{"id": f"i{n}", "data": data} for n, data in enumerate(texts(count))])
    one, other = (["billing"], ["billing", "outage"]) if pool.get()["task"] == "multilabel" else CLASSES[:2]
    for annotator, label in (("A", one), ("B", other)):
        pool.label({f"i{n}": label for n in range(count)}, annotator)
    return pool


def test_undo_holds_the_item_again_also_after_a_reload(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES), texts(2))
    visit.start_labelling(pool, "A")
    visit.press("1", on="i0")
    visit.sees("All saved")
    visit.page.reload()
    expect(visit.item).to_have_text("i1")
    visit.undo()
    visit.until(lambda: pool.labels() == {})
    pool.run_job(strategy="score")
    assert "i0" not in pool.take("B", 2)
    expect(visit.item).to_have_text("i0")


def test_undo_leaves_a_decision(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES), texts(2))
    visit.start_labelling(pool, "A")
    visit.press("1", on="i0")
    visit.sees("All saved")
    ok(pool.post("/review", {"decisions": [{"id": "i0", "label": "other"}], "reviewer": "lead"}))
    visit.press("ArrowLeft", "2", on="i1")
    visit.sees("All saved")
    assert pool.labels() == {"i0": "other"}
    visit.sees("i0 already had another label")


def test_an_answer_that_waited_offline_goes_to_review(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES), texts(2))
    visit.allow_errors("ERR_FAILED")
    visit.start_labelling(pool, "A")
    visit.page.route("**/labels", lambda route: route.abort())
    visit.press("1", on="i0")
    visit.sees("1 answer not saved yet")
    pool.label({"i0": "outage"}, "B")
    visit.page.unroute("**/labels")
    visit.sees("All saved")
    assert pool.labels() == {"i0": "outage"}
    visit.follow("Review")
    visit.click("Change to billing")
    visit.until(lambda: pool.labels() == {"i0": "billing"})


def test_name_and_unsent_answers_belong_to_the_key(new_visit, new_pool, http):
    pool = ranked(new_pool(classes=CLASSES), texts(3))
    first, second = new_key(http, "A", annotator=None), new_key(http, "B", annotator=None)
    visit = new_visit()
    page, other_tab = visit.page, Visit(visit.page.context.new_page(), visit.url)
    visit.allow_errors("ERR_FAILED")
    other_tab.load()
    other_tab.page.get_by_label("API key").fill(first)
    other_tab.click("Sign in")
    other_tab.sees("Sign out")
    visit.load(f"#{pool.path}/label")
    visit.sign_in(first)
    visit.click("Start labelling")
    page.context.route("**/labels", lambda route: route.abort())
    visit.press("1", on="i0")
    visit.sees("1 answer not saved yet")
    visit.click("Sign out")
    expect(other_tab.page.get_by_label("API key")).to_be_visible()
    page.context.unroute("**/labels")

    visit.sign_in(second)
    expect(page.get_by_label("Your name")).to_have_value("B")
    visit.click("Start labelling")
    visit.sees("1 unsent answer of another key")
    expect(page.locator(".unsaved button")).to_have_count(0)
    visit.press("2", on="i1")
    visit.sees("All saved")
    assert pool.labels() == {"i1": "outage"}
    visit.click("Sign out")
    visit.sign_in(first)
    visit.until(lambda: len(pool.labels()) == 2)
    events = [(e["id"], e["annotator"], e["key_name"]) for e in pool.get("/labels/history")["data"]]
    assert events == [("i1", "B", "B"), ("i0", "A", "A")]


def test_a_lead_decides_under_their_own_name_and_a_tied_key_is_asked_for_none(visit, new_pool, http):
    pool = disputed(new_pool(classes=CLASSES, labels_per_item=2), 1)
    visit.open(annotator="A")
    for key in (new_key(http, "lead", "write"), new_key(http, "a key", annotator="C")):
        visit.click("Sign out")
        visit.sign_in(key)
        if visit.page.get_by_title("lead").count():
            visit.page.goto(f"{visit.url}/#{pool.path}/review")
            visit.click("Keep")
            visit.sees("Settled as")
    assert pool.get("/labels/history")["data"][-1]["annotator"] == "lead"
    visit.page.goto(f"{visit.url}/#{pool.path}/label")
    expect(visit.page.locator(".who")).to_have_text("Labelling as C")
    expect(visit.page.get_by_role("button", name="Change")).to_have_count(0)


def test_digits_and_waiting_answers_follow_a_renamed_class(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES, open_classes=True), texts(4))
    visit.allow_errors("ERR_FAILED")
    visit.start_labelling(pool)
    visit.page.route("**/labels", lambda route: route.abort())
    visit.press("1", "Enter", on="i0")
    visit.sees("1 answer not saved yet")
    ok(pool.post("/classes", {"rename": {"billing": "payments"}}))
    visit.sees("“billing” is now “payments”")
    visit.page.unroute("**/labels")
    visit.press("1", "Enter", on="i1")
    ok(pool.post("/classes", {"rename": {"outage": "payments"}}))
    visit.sees("“outage” is now “payments”")
    visit.press("2", "Enter", on="i2")
    visit.press("3", "Enter", on="i3")
    visit.until(lambda: len(pool.labels()) == 4)
    assert list(pool.labels().values()) == ["payments", "payments", "payments", "other"]
    assert pool.get()["classes"] == ["payments", "other"]


def test_a_skip_is_undone_and_a_lead_brings_retired_items_back(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES, max_skips=1), texts(2))
    visit.start_labelling(pool)
    visit.press("Control+k", on="i0")
    visit.press("Control+k", on="i1")
    visit.undo()
    visit.sees("All saved")
    assert pool.get()["counts"]["remaining"] == 1
    visit.follow("Review")
    visit.sees("Nobody is offered 1 item")
    visit.click("Forget all skips")
    visit.agree("Forget them")
    visit.until(lambda: pool.get()["counts"]["remaining"] == 2)


def test_a_double_click_settles_one_item_and_it_can_be_reopened(new_visit, new_pool):
    pool = disputed(new_pool(classes=CLASSES, labels_per_item=2), 2)
    before, visit = pool.labels(), new_visit()
    page = visit.page
    visit.open(f"#{pool.path}/review")
    spot = page.get_by_role("button", name="Change to billing").first.bounding_box()
    with visit.at_once():
        for _ in range(2):
            page.mouse.click(spot["x"] + spot["width"] / 2, spot["y"] + 10)
            # The queue's refresh may wait on a timer.
            visit.until(lambda: page.clock.run_for(1) or page.get_by_text("1 disagreement and").count())
    assert pool.labels() == before | {"i0": "billing"}
    page.reload()
    page.get_by_text("Your earlier decisions").click()
    visit.click("Undo")
    visit.sees("2 disagreements")
    assert pool.labels() == before


def test_review_gives_a_label_that_nobody_proposed(visit, new_pool):
    pool = disputed(new_pool(task="multilabel", classes=CLASSES, labels_per_item=2), 1)
    visit.open(f"#{pool.path}/review")
    expect(visit.page.get_by_role("article")).to_contain_text("Bbilling, outage")
    visit.click("Other…")
    visit.press("1", "3", "Enter", on="i0")
    visit.sees("Settled as outage, other")
    assert pool.labels() == {"i0": ["other", "outage"]}


def test_review_follows_a_renamed_class_and_another_reviewer(visit, new_pool):
    pool = disputed(new_pool(classes=CLASSES, open_classes=True, labels_per_item=2), 2)
    visit.allow_errors("409")
    visit.open(f"#{pool.path}/review")
    visit.sees("2 disagreements")
    stale = pool.get("/review")
    visit.page.route("**/review?*", lambda route: route.fulfill(json=stale))
    ok(pool.post("/review", {"decisions": [{"id": "i1", "label": "other"}], "reviewer": "second"}))
    ok(pool.post("/classes", {"rename": {"billing": "payments"}}))
    for item in ("i1", "i0"):
        visit.page.get_by_role("article", name=item).get_by_role("button", name="to payments").click()
        visit.sees("second has settled it meanwhile")
    visit.sees("Settled as payments")
    assert pool.labels() == {"i0": "payments", "i1": "other"}
