"""Setting a project up, and changing one's mind."""

import re
from unittest import mock

from playwright.sync_api import expect

from tests.dashboard.pages import ADMIN_KEY, CLASSES, HOSTILE, PIXEL, Visit, tickets, true_class
from tests.embedding.tiny import noise, saved
from tests.support.api import ApiPool, ok


def drop_file(visit, name, text):
    make = """([name, text]) => {
        const dragged = new DataTransfer();
        dragged.items.add(new File([text], name));
        return dragged;
    }"""
    dragged = visit.page.evaluate_handle(make, [name, text])
    visit.page.locator(".drop").dispatch_event("drop", {"dataTransfer": dragged})


def save(card):
    card.get_by_role("button", name="Save").click()
    expect(card.get_by_text("Saved.")).to_be_visible()


def items(pool):
    return {item["id"]: item for item in pool.get("/items", limit=1000)["data"]}


def test_a_table_is_corrected_and_a_second_one_takes_no_items_place(visit, new_pool):
    pool = new_pool()
    rows = [f"{n % 7},{10 + n % 2},{'xy'[n % 2]}" for n in range(40)]
    visit.open(f"#{pool.path}/items")
    drop_file(visit, "rows.csv", "\n".join(["size,zip,kind", *rows]))
    visit.page.get_by_label("Use of zip").select_option("Feature: category")
    visit.page.get_by_label("Use of kind").select_option("Its label")
    visit.sees("40 new items · 40 labels")
    assert pool.get()["version"] == 0
    visit.click("Add the items")
    visit.sees("2 classes: x, y")
    first = items(pool)

    visit.follow("Add items")
    drop_file(visit, "rows.csv", "size,zip\n3,11\n4,10")
    visit.sees("2 new items · no labels")
    visit.click("Add the items")
    visit.sees("Added 2 items.")
    assert len(items(pool)) == 42
    assert items(pool)["0"] == first["0"]

    visit.follow("Results")
    visit.click("Train on the labels")
    visit.page.get_by_label("zip", exact=True).fill("11")
    visit.click("Predict")
    expect(visit.page.get_by_label("Predictions").locator("strong")).to_have_text("y")


def test_a_second_file_of_texts_is_read_like_the_first(visit, new_pool):
    pool = new_pool(embedder=None)
    visit.open(f"#{pool.path}/items")
    drop_file(visit, "january.csv", "Message,Team\nhello,a\nbye,b")
    visit.page.get_by_label("Use of Message").select_option("The text to label")
    visit.sees("learns from “Message”.")
    visit.click("Add the items")
    visit.sees("Added 2 items")
    visit.follow("Add items")
    drop_file(visit, "february.csv", "Message\nagain")
    visit.click("Add the items")
    visit.sees("Added 1 item.")
    assert [item["data"]["text"] for item in items(pool).values()] == ["hello", "bye", "again"]


def test_a_refused_file_can_be_read_in_another_way(visit, new_pool):
    pool = new_pool(embedder=None)
    visit.allow_errors("422")
    visit.open(f"#{pool.path}/items")
    drop_file(visit, "twice.csv", f"a,a\ntext,{HOSTILE.replace(chr(34), '')}\nhello,1\n")
    visit.sees("header_row")
    expect(visit.page.get_by_role("button", name="Add the items")).to_be_disabled()
    visit.page.get_by_label("Header row").fill("2")
    visit.page.keyboard.press("Enter")
    visit.sees("1 new item")
    visit.sees("<b>&amp;</b>")
    assert pool.get()["version"] == 0


def test_a_folder_of_images_brings_its_labels(visit, new_pool, tmp_path):
    pool = new_pool(embedder=None)
    files = {"cat/1.png": PIXEL, "dog/big.png": saved(noise(0, (1280, 64))), "dog/broken.jpg": b"no image"}
    for name, content in (files | {".DS_Store": b""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    visit.open(f"#{pool.path}/items")
    visit.page.get_by_label("Folder", exact=True).set_input_files(tmp_path)
    visit.page.get_by_label("names as labels").check()
    visit.click("Add 3 images")
    visit.sees("1 image could not be read, such as dog/broken.jpg")
    assert pool.labels() == {"cat/1.png": "cat", "dog/big.png": "dog"}
    big = items(pool)["dog/big.png"]["data"]
    assert (big["image"][:15], big["image_width"], big["image_height"]) == ("data:image/jpeg", 1280, 64)


def test_settings_keep_what_someone_else_changed(visit, new_pool):
    pool = new_pool(classes=[*CLASSES, "unused"], open_classes=True)
    pool.upload(tickets(9))
    pool.label({"i0": "billing", "i2": "other"})
    visit.open(f"#{pool.path}/settings")
    classes, annotators, goal = map(visit.card, ["Classes", "Annotators", "Goal"])
    classes.get_by_label("Name of other").fill(HOSTILE)
    pool.label({"i1": "theirs"})
    pool.patch(max_skips=7)

    classes.get_by_label("Meaning of other").fill("All the rest")
    classes.get_by_role("button", name="Remove").last.click()
    classes.get_by_label("More classes").fill("refund\n")
    save(classes)
    annotators.get_by_label("Labels for each item").fill("2")
    save(annotators)
    goal.get_by_label("All items labelled").check()
    goal.get_by_label("Wrong labels").fill("7")
    save(goal)

    now = pool.get()
    assert now["classes"] == ["billing", "outage", HOSTILE, "theirs", "refund"]
    assert now["class_descriptions"] == {HOSTILE: "All the rest"}
    assert (now["max_skips"], now["labels_per_item"], now["open_classes"]) == (7, 2, True)
    assert now["goal"] == {"kind": "finish", "max_error": 0.07, "confidence": 0.95}
    assert pool.labels()["i2"] == HOSTILE


def test_a_job_takes_any_strategy(visit, new_pool, http):
    pool = new_pool(classes=CLASSES)
    pool.upload(tickets(90))
    visit.open(f"#{pool.path}/rank")
    visit.page.get_by_label("Strategy").select_option("kcenter-greedy")
    visit.page.get_by_text("Parameters").click()
    visit.page.get_by_label("Min distance").fill("0.01")
    visit.page.get_by_label("Items to pick").fill("4")
    visit.click("Run the job")
    visit.sees("of 4 asked for")
    [job] = ok(http.get("/jobs", params={"pool": pool.name, "kind": "select"}))["data"]
    assert (job["strategy"], job["params"]["min_distance"]) == ("kcenter-greedy", 0.01)


def test_a_reached_goal_leads_the_page_and_gives_its_labels(visit, new_pool):
    pool = new_pool(classes=CLASSES, auto_select=True, goal={"kind": "finish", "max_error": 0.2})
    pool.upload(tickets(300))
    visit.open(f"#{pool.path}")
    expect(visit.card("Goal")).to_contain_text("at most 20% wrong")
    while not (answer := pool.next(limit=100, wait=60))["goal_reached"]:
        pool.label({item["id"]: true_class(item["id"]) for item in answer["data"]})
    visit.open()
    expect(visit.page.locator(".pool", has_text=pool.name)).to_contain_text("goal reached")
    visit.follow(pool.name)
    visit.sees(f"Done, with {len(pool.labels())} labels")
    with visit.page.expect_download() as download:
        visit.click("Download the labels")
    lines = download.value.path().read_text().splitlines()
    assert len(lines) == 301
    assert sum("machine" in line for line in lines) == 300 - len(pool.labels()) > 0
    visit.follow("All results")
    visit.sees(f"Add the machine's {300 - len(pool.labels())} labels")


def test_a_new_pool_of_spans_keeps_to_its_classes_and_learns_early(visit, new_pool):
    pool = new_pool(task="tokens", embedder=None)
    visit.open(f"#{pool.path}/items")
    drop_file(visit, "posts.csv", "text\nAda in Paris")
    visit.click("Add the items")
    visit.page.get_by_label("Names of the classes").fill("person")
    visit.click("Start")
    visit.sees("Label as many as you need")
    assert (pool.get()["open_classes"], pool.get()["batch_size"]) == (False, 20)


def test_a_search_leads_with_its_finds(visit, new_pool):
    pool = new_pool(auto_select=True, classes=["billing"], open_classes=True)
    pool.upload(tickets(30))
    pool.label({"i0": "billing"})
    visit.open(f"#{pool.path}/setup", annotator="annotator-1")
    visit.page.get_by_label("The rare items").check()
    visit.page.get_by_label("Class to find").select_option("billing")
    visit.click("Start")
    visit.sees("Name a second class")
    visit.page.get_by_label("More classes").fill("other")
    visit.click("Start")
    expect(visit.card("Goal").locator(".verdict")).to_have_text("1 found")
    assert pool.get()["open_classes"]
    visit.follow("Label")
    visit.sees("0 labelled here · 1 found")


def test_a_new_topic_shows_on_the_page_and_in_the_command_line(visit, new_pool, service):
    pool = new_pool(classes=CLASSES)
    pool.upload(tickets(300))
    width = len(tickets(1)[0]["embedding"])
    pool.upload([{"id": f"odd{n}", "embedding": [50 + n / 20] * width, "text": HOSTILE} for n in range(20)])
    visit.open(f"#{pool.path}")
    expect(visit.card("A new topic")).to_contain_text(HOSTILE)
    with mock.patch.dict(service.environment, NEXTPICK_API_KEY=ADMIN_KEY):
        printed = service.run("report", "--pool", pool.name, "--url", service.url).stdout
    assert "A new topic: 20 uploaded items" in printed


def test_the_first_invitation_keeps_the_inviter_in(tab, start_service):
    service = start_service(worker=False)
    with service.client() as http, tab.context.browser.new_context() as profile:
        pool, visit = ApiPool(http), Visit(profile.new_page(), service.url)
        visit.load(f"#{pool.path}/team")
        visit.page.evaluate("localStorage.setItem('nextpick.annotator', JSON.stringify('lead-1'))")
        visit.page.get_by_label("Name").fill("annotator-1")
        visit.click("Invite")
        expect(visit.card("Your admin key")).to_be_visible()
        invitation = visit.card("Invitation for annotator-1").locator("pre").inner_text()
        address, key = re.fullmatch(r"Open (\S+)\n.* (\S+)", invitation).groups()
        assert address == f"{service.url}/#{pool.path}/label"
        theirs = {"Authorization": f"Bearer {key}"}
        caller = ok(http.get("/keys/current", headers=theirs))
        assert (caller["scopes"], caller["pools"], caller["annotator"]) == (
            ["annotate"],
            [pool.name],
            "annotator-1",
        )
        assert http.get("/pools").status_code == 401

        visit.load(f"#{pool.path}/team")
        visit.click("Revoke the key of annotator-1")
        visit.agree("Revoke")
        visit.sees("revoked")
        visit.follow("Label")
        visit.sees("Labelling as lead-1")
        assert http.get("/keys/current", headers=theirs).status_code == 401
        assert visit.unexpected_errors() == []
