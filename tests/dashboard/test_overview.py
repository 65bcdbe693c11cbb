"""The overview and the smaller pages around it."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import CLASSES, tickets, true_class
from tests.dashboard.test_project import drop_file
from tests.support.api import ok

pytestmark = pytest.mark.browser

TRUTHS = {
    "classification": true_class,
    "multilabel": lambda item: [true_class(item)],
    "regression": lambda item: int(item[1:]) % 3,
}


def work_to_the_end(pool, truth):
    while (answer := pool.next(limit=100, wait=60))["reason"] != "exhausted" and not answer["goal_reached"]:
        pool.label({item["id"]: truth(item["id"]) for item in answer["data"]})


@pytest.mark.parametrize(
    ("task", "goal", "figure"),
    [("multilabel", "70% accuracy", "{:.1%} accuracy"), ("regression", "0.7 R²", "{:.3f} R²")],
)
def test_a_goal_is_set_and_one_figure_names_its_model(visit, new_pool, task, goal, figure):
    pool = new_pool(task=task, auto_select=True, **({"classes": CLASSES} if task == "multilabel" else {}))
    pool.upload(tickets(150))
    visit.open(f"#{pool.path}/setup")
    expect(visit.page.get_by_label("The rare items")).to_have_count(0)
    visit.page.get_by_label("to reach").fill("70")
    visit.click("Start")
    expect(visit.card("Goal")).to_contain_text(f"A model with {goal}")
    work_to_the_end(pool, TRUTHS[task])
    report = pool.get("/report", wait=60)["result"]
    visit.page.reload()
    expect(visit.card("The model")).to_contain_text(f"Version {report['model']}, measured")
    expect(visit.card("The model")).to_contain_text(figure.format(report["accuracy"]["value"]))
    expect(visit.page.locator(".chart")).to_have_count(1)


def test_a_goal_that_ends_short_is_not_shown_as_reached(visit, new_pool):
    pool = new_pool(classes=CLASSES, auto_select=True, goal={"kind": "model", "accuracy": 0.95})
    pool.upload(tickets(90))
    work_to_the_end(pool, lambda item: CLASSES[int(item[1:]) // 3 % 3])
    visit.open()
    expect(visit.page.locator(".pool", has_text=pool.name)).to_contain_text("goal stopped short")
    visit.follow(pool.name)
    expect(visit.card("Goal").locator(".verdict")).to_contain_text("Stopped short of the goal")
    weakest = pool.get("/report", wait=60)["result"]["weakest_classes"][0]
    expect(visit.card("The model")).to_contain_text(f"Weakest classes, by recall{weakest['name']}")


def test_a_goal_that_is_set_elsewhere_takes_the_place_of_the_advice(visit, new_pool):
    pool = new_pool(classes=CLASSES)
    pool.upload(tickets(30))
    pool.label({f"i{n}": true_class(f"i{n}") for n in range(9)})
    visit.open(f"#{pool.path}")
    expect(visit.card("When to stop")).to_be_visible()
    ok(pool.patch(goal={"kind": "finish"}))
    expect(visit.card("Goal")).to_contain_text("All items labelled")
    expect(visit.card("When to stop")).to_have_count(0)


def test_the_balance_of_many_classes_starts_with_the_rarest(visit, new_pool):
    pool = new_pool(classes=[f"c{n}" for n in range(30)])
    pool.upload(tickets(29))
    pool.label({f"i{n}": f"c{n}" for n in range(29)})
    visit.open(f"#{pool.path}")
    expect(visit.card("Class balance").locator("li").first).to_contain_text("c29")


def test_a_project_starts_with_no_classes(visit, new_pool):
    pool = new_pool(embedder=None)
    visit.open(f"#{pool.path}/items")
    drop_file(visit, "posts.csv", "text\nAda in Paris")
    visit.click("Add the items")
    visit.click("Start")
    visit.sees("Goal: A model")
    assert pool.get()["open_classes"]


def test_an_invalid_parameter_that_is_folded_away_is_shown(visit, new_pool):
    pool = new_pool(classes=CLASSES)
    visit.open(f"#{pool.path}/rank")
    visit.page.get_by_label("Strategy").select_option("kcenter-greedy")
    visit.page.get_by_text("Parameters").click()
    visit.page.get_by_label("Min distance").fill("-1")
    visit.page.get_by_text("Parameters").click()
    visit.click("Run the job")
    expect(visit.page.get_by_label("Min distance")).to_be_focused()


def test_timings_rank_the_strategies(visit):
    times = {
        "phase": "run",
        "period_start": "2026-01-01T00:00:00Z",
        "count": 1,
        "p95_seconds": 9,
        "max_seconds": 9,
    }
    rows = [times | {"strategy": name, "p50_seconds": median} for name, median in (("slow", 5), ("quick", 1))]
    rows += [row | {"phase": "queued"} for row in rows]
    visit.page.route("**/timings?*", lambda route: route.fulfill(json={"data": rows}))
    visit.open("#/timings")
    expect(visit.card("Strategies").locator("td:first-child")).to_have_text(["quick", "slow"])


def test_a_click_on_a_pick_keeps_it_highlighted_while_the_page_scrolls(visit, new_pool):
    pool, page = new_pool(classes=CLASSES), visit.page
    pool.upload(tickets(60))
    first = pool.picks(strategy="random")[0]
    visit.open(f"#{pool.path}/map")
    page.locator(".picks button").first.click()
    expect(visit.card("Item")).to_be_in_viewport()
    # The browser tells what has come under the pointer a little after a scroll.
    page.wait_for_timeout(500)
    expect(page.locator(".tooltip code")).to_have_text(first, timeout=1000)
