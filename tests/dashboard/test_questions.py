"""The page asks before it replaces an item, or ends what people or the machine have made."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import CLASSES, PIXEL, ranked, texts, tickets, true_class
from tests.dashboard.test_project import drop_file, items
from tests.embedding.tiny import noise, saved
from tests.support.api import ok

pytestmark = pytest.mark.browser

FIRST = {"1": "I was charged twice for my card", "2": "The site is down again"}
OTHER = "id,text\n1,Where do you ship parcels to\n2,Please cancel tomorrow's order"


def texts_of(pool):
    return {name: item["data"]["text"] for name, item in items(pool).items()}


def test_a_file_with_the_same_ids_replaces_nothing_unasked(visit, new_pool):
    pool = new_pool(classes=CLASSES, embedder=None)
    pool.upload([{"id": name, "text": text} for name, text in FIRST.items()])
    pool.label({"1": "billing"})
    visit.allow_errors("409")
    visit.open(f"#{pool.path}/items")
    drop_file(visit, "other.csv", OTHER)
    visit.click("Add the items")
    visit.sees("Replace 2 items?")
    visit.page.keyboard.press("Enter")
    visit.sees("Nothing was changed")
    assert texts_of(pool) == FIRST

    visit.click("Add the items")
    visit.agree("Add as new items")
    visit.sees("Added 2 items")
    assert texts_of(pool).items() > FIRST.items()

    drop_file(visit, "other.csv", OTHER)
    visit.click("Add the items")
    visit.agree("label them again")
    visit.sees("updated 2")
    assert (texts_of(pool)["1"], pool.labels()) == ("Where do you ship parcels to", {})


def test_an_edited_text_is_updated_after_a_question(visit, new_pool):
    pool = new_pool(classes=CLASSES, embedder=None)
    pool.upload([{"id": "1", "text": FIRST["1"], "label": "billing"}])
    visit.open(f"#{pool.path}/items")
    drop_file(visit, "edited.csv", f"id,text\n1,{FIRST['1']}!")
    visit.click("Add the items")
    visit.agree("Update")
    visit.sees("updated 1")
    assert (texts_of(pool), pool.labels()) == ({"1": f"{FIRST['1']}!"}, {"1": "billing"})


def test_another_image_of_the_same_name_need_not_inherit_the_label(visit, new_pool):
    pool = new_pool(classes=CLASSES, embedder=None)
    visit.allow_errors("409")
    for content in (PIXEL, saved(noise(0, (64, 64)))):
        visit.open(f"#{pool.path}/items")
        file = {"name": "1.png", "mimeType": "image/png", "buffer": content}
        visit.page.get_by_label("File or images").set_input_files(file)
        visit.click("Add 1 image")
        if content == PIXEL:
            visit.sees("Added 1 item")
            pool.label({"1.png": "billing"})
    visit.agree("label them again")
    visit.sees("updated 1")
    assert pool.labels() == {}


def test_a_name_is_invited_again_only_as_the_same_person(visit, new_pool, http):
    pool = new_pool()
    visit.allow_errors("409")
    visit.open(f"#{pool.path}/team")
    for answer, keys in ((None, 1), ("Cancel", 1), ("same person", 2)):
        visit.page.get_by_label("Name").fill("twice")
        visit.click("Invite")
        if answer:
            visit.agree(answer)
        expect(visit.page.get_by_role("button", name="Invite", exact=True)).to_be_enabled()
        assert sum(key["pools"] == [pool.name] for key in ok(http.get("/keys"))["data"]) == keys


def test_a_finished_pool_counts_as_done_and_keeps_its_machine_labels_unless_told(visit, new_pool):
    pool = new_pool(classes=CLASSES, auto_select=True, goal={"kind": "finish", "max_error": 0.2})
    pool.upload(tickets(300))
    while not (answer := pool.next(limit=100, wait=60))["goal_reached"]:
        pool.label({item["id"]: true_class(item["id"]) for item in answer["data"]})
    standing = 300 - len(pool.labels())
    visit.open()
    expect(visit.page.locator(".pool", has_text=pool.name)).to_contain_text("300 done of 300")

    visit.open(f"#{pool.path}/settings")
    goal, classes = visit.card("Goal"), visit.card("Classes")
    goal.get_by_label("Wrong labels").fill("1")
    classes.get_by_label("More classes").fill("refund")
    for card in (goal, classes):
        card.get_by_role("button", name="Save").click()
        visit.sees(f"Remove {standing} machine labels?")
        visit.agree("Cancel")
    now = pool.get()
    assert (now["counts"]["machine_labelled"], now["classes"], now["goal"]["max_error"]) == (
        standing,
        CLASSES,
        0.2,
    )


def test_an_answer_in_a_finished_pool_is_changed_only_after_a_question(visit, new_pool):
    pool = ranked(new_pool(classes=CLASSES), texts(2))
    finished = pool.get()
    finished["counts"]["machine_labelled"] = 7
    visit.page.route(f"**{pool.path}", lambda route: route.fulfill(json=finished))
    visit.start_labelling(pool)
    visit.press("1", on="i0")
    visit.undo()
    visit.sees("ends the machine's 7 labels")
    visit.agree("Cancel")
    visit.press("ArrowLeft", "2", on="i1")
    visit.agree("Change it")
    visit.until(lambda: pool.labels() == {"i0": "outage"})
    assert len(pool.get("/labels/history")["data"]) == 2


def test_a_refused_save_of_the_classes_changes_none_and_speaks_plainly(visit, new_pool):
    pool = new_pool(classes=[*CLASSES, "unused"])
    pool.upload(tickets(3))
    pool.label({"i0": "billing"})
    visit.allow_errors("409|422")
    visit.open(f"#{pool.path}/settings")
    card = visit.card("Classes")
    card.get_by_role("button", name="Remove").last.click()
    card.get_by_label("Name of other").fill("x" * 300)
    card.get_by_role("button", name="Save").click()
    expect(card.get_by_role("alert")).to_have_text("A class's name needs 1 to 200 characters.")
    card.get_by_label("Name of other").fill("rest")
    card.get_by_role("button", name="Remove").first.click()
    card.get_by_role("button", name="Save").click()
    expect(card.get_by_role("alert")).to_contain_text("Labels use “billing”. Keep it")
    assert pool.get()["classes"] == [*CLASSES, "unused"]
