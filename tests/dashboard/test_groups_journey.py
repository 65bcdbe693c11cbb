"""From 3,000 texts with no classes to a certified data set, with nothing but a browser."""

import csv
import random
import re

import pytest
from playwright.sync_api import expect

from nextpick_server.core.settings import DEFAULT_EMBEDDERS
from tests.dashboard.pages import Visit
from tests.embedding.tiny import text_model
from tests.support.api import ok

pytestmark = pytest.mark.browser

# The embedder is a tiny one with random weights, so each team's tickets have letters of their own.
WORDS = {
    "billing": ["bills", "lib", "ill", "sibs"],
    "outage": ["town", "wound", "unwound", "dot"],
    "parcels": ["crack", "pack", "cap", "ark"],
}


def test_from_texts_without_classes_to_a_certified_data_set(tab, start_service, tmp_path, monkeypatch):
    model = text_model(tmp_path / "embedder", 16)
    monkeypatch.setitem(DEFAULT_EMBEDDERS, "text", model)
    service = start_service(embedders=model)
    rng, teams = random.Random(0), {f"T-{n}": list(WORDS)[n % 3] for n in range(3000)}
    with (tmp_path / "tickets.csv").open("w", newline="") as file:
        rows = [(ticket, " ".join(rng.choices(WORDS[team], k=10))) for ticket, team in teams.items()]
        csv.writer(file).writerows([("id", "text"), *rows])

    visit, page = Visit(tab, service.url), tab
    # A new pool's name is first looked up.
    visit.allow_errors("404")
    visit.load()
    page.get_by_label("File or images").set_input_files(file.name)
    visit.click("Continue")
    visit.click("Add the items")
    visit.sees("Added 3,000 items")
    visit.follow("Overview")
    visit.follow("Find the classes in groups")
    groups = page.get_by_role("article")
    expect(groups).to_have_count(100)
    page.get_by_label("Groups", exact=True).locator("select").select_option("5")
    expect(groups).to_have_count(5)
    groups.first.get_by_role("button", name="Split").click()
    expect(groups).to_have_count(6)

    groups.first.get_by_role("button", name="Leave out").click()
    page.get_by_role("dialog").get_by_role("checkbox").first.uncheck()
    visit.agree("Save")
    expect(groups.first).to_contain_text("1 left out")
    for group in groups.all():
        word = group.get_by_role("heading").inner_text().split(", ")[0]
        team = next(team for team, words in WORDS.items() if word in words)
        group.get_by_role("combobox").fill(team)
        group.get_by_role("combobox").press("Enter")
        expect(group.locator(".badge")).to_have_text(team)
    visit.sees("6 of 6 groups named")
    with service.client() as http:
        items = ok(http.get("/pools/tickets/items", params={"limit": 3000}))["data"]
    assert sum(item["suggestion"] is not None for item in items) == 2999
    assert {item["state"] for item in items} == {"unlabelled"}

    visit.follow("Choose a goal")
    page.get_by_label("Annotators may add classes").uncheck()
    page.get_by_label("All items labelled").check()
    page.get_by_label("Wrong labels, at most").fill("20")
    visit.click("Start")
    expect(visit.card("Goal")).to_contain_text("at most 20% wrong")
    visit.follow("Label")
    page.get_by_label("Your name").fill("annotator-1")
    visit.click("Start labelling")
    with service.client() as http:
        digits = {name: str(n) for n, name in enumerate(ok(http.get("/pools/tickets"))["classes"], 1)}
    shown = "() => document.querySelector('.caption code, .stage .empty a')?.textContent"
    while (ticket := page.wait_for_function(shown).json_value()) in teams:
        # A digit right after an answer is taken for a slip, unless another key comes between.
        page.keyboard.press("Escape")
        if page.evaluate(shown) == ticket:
            page.keyboard.press(digits[teams[ticket]])

    visit.follow("See the result")
    expect(visit.card("Goal")).to_contain_text(re.compile("95% confidence, at most 20% of the pool"))
    with page.expect_download() as download:
        visit.click("Download the labels")
    exported = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    by_machine = [row["id"] for row in exported if row["source"] == "machine"]
    assert len(exported) == 3000
    assert len(by_machine) > 2700
    assert sum(row["label"] != teams[row["id"]] for row in exported) <= 600
    visit.follow(f"{len(by_machine):,}")
    expect(visit.card("The items").get_by_role("row").nth(1)).to_contain_text("By machine")
    with service.client() as http:
        billing = ok(http.get("/pools/tickets/items", params={"label": "billing", "limit": 3000}))["data"]
        assert ok(http.get("/pools/tickets/items", params={"state": "unlabelled"}))["data"] == []
    assert [item["id"] for item in billing] == [row["id"] for row in exported if row["label"] == "billing"]
    assert visit.unexpected_errors() == []
    visit.close()
