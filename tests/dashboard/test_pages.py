import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import CLASSES, HOSTILE, tickets, true_class
from tests.support.api import ApiPool, ok

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def busy_pool(service):
    """Three rounds in, with one item on which two annotators disagree."""
    with service.client() as http:
        pool = ApiPool(http, classes=CLASSES, holdout_share=0.3, control_share=0.3, batch_size=40)
        pool.upload([item | {"data": {"text": f"{HOSTILE} {item['id']}"}} for item in tickets(300)])
        for _ in range(3):
            pool.label({item: true_class(item) for item in pool.picks()}, HOSTILE)
        pool.run_job(strategy="dw-mala", params={"samples": 500})
        yield pool


def test_the_pool_page_shows_the_report(visit, busy_pool):
    visit.open()
    visit.follow(busy_pool.name)
    report = busy_pool.get("/report", wait=60)["result"]
    expect(visit.card("The model")).to_contain_text(f"{report['accuracy']['value']:.1%} accuracy")
    expect(visit.card("The model").locator("polyline")).to_have_count(2)
    expect(visit.card("The model")).to_contain_text(f"Version {report['model']}, measured on")
    expect(visit.card("The model")).to_contain_text(f"Always giving {report['baseline']['label']}")
    advice = {"too_early": "Too early", "continue": "Keep labelling", "stop": "You can stop"}
    expect(visit.card("When to stop")).to_contain_text(advice[report["stopping"]["advice"]])
    expect(visit.card("Better than random?")).to_contain_text(f"At {report['control']['labels']} labels each")
    expect(visit.card("Annotators")).to_contain_text(f"{HOSTILE}120")
    billing = list(busy_pool.labels().values()).count("billing")
    expect(visit.card("Class balance")).to_contain_text(f"billing{billing} ·")
    expect(visit.page.locator(".columns")).to_contain_text("In the queue40")

    visit.page.set_viewport_size({"width": 360, "height": 700})
    expect(visit.page.locator("html")).to_have_js_property("scrollWidth", 360)


def test_the_map_gives_a_picks_reason_on_hover(visit, busy_pool):
    points = busy_pool.get("/map", wait=60)["result"]["points"]
    pick = next(point for point in points if point["rank"] == 1)
    page = visit.page
    visit.open(f"#{busy_pool.path}/map")
    chart, tooltip = page.locator(".scatter"), page.locator(".tooltip")
    chart.press("ArrowRight")
    expect(tooltip.locator("code")).to_have_text(pick["id"])
    spot = page.locator(".halo").bounding_box()
    chart.press("Escape")
    expect(tooltip).to_be_hidden()
    page.mouse.move(spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2)
    expect(tooltip).to_contain_text(pick["reason"])
    expect(tooltip).to_contain_text(HOSTILE)


def test_a_disagreement_is_settled(visit, new_pool):
    pool = new_pool(classes=CLASSES, labels_per_item=2)
    pool.upload(tickets(3))
    pool.label({"i0": "billing"}, "annotator-1")
    pool.label({"i0": "outage"}, "annotator-2")
    other = ({"billing", "outage"} - {pool.labels()["i0"]}).pop()
    visit.open(f"#{pool.path}/review")
    visit.click(f"Change to {other}")
    visit.sees("Nothing to review")
    assert pool.labels() == {"i0": other}


def test_jobs_show_their_diagnostics_and_errors_and_can_be_cancelled(visit, busy_pool, new_pool, http):
    job = ok(http.get(f"/jobs/{busy_pool.get()['ranking']['job']}"))
    visit.open(f"#/jobs/{job['id']}")
    expect(visit.card("MALA diagnostics")).to_contain_text(f"{job['diagnostics']['mala']['r_hat']:.3f}")

    pool = new_pool()
    pool.upload(tickets(3))
    failed = pool.finish(pool.start_job(strategy="score"))
    stuck = pool.start_job(queue="unserved")
    visit.follow("Jobs")
    visit.page.get_by_label("Pool", exact=True).select_option(pool.name)
    expect(visit.card("Jobs").get_by_role("row")).to_have_count(3)
    expect(visit.card("Live workers")).to_contain_text(job["diagnostics"]["device"])
    visit.sees(failed["error"])
    visit.click("Cancel")
    expect(visit.card("Jobs")).to_contain_text("cancelled")
    assert pool.finish(stuck)["state"] == "cancelled"


def test_empty_missing_and_unreachable_are_said(visit, new_pool):
    pool, page = new_pool(), visit.page
    visit.open(f"#{pool.path}")
    visit.sees("No items yet")
    pool.upload(tickets(3))
    page.get_by_text("The queue and its settings").click()
    for text in ("No goal yet", "No ranking yet", "No labels yet", "No annotators yet"):
        visit.sees(text)
    assert visit.unexpected_errors() == []

    visit.allow_errors("404|ERR_FAILED")
    embedding = {"state": "running", "model": "a-model", "total": 8, "done": 2, "skipped": 0, "error": None}
    page.route(f"**{pool.path}", lambda route: route.fulfill(json=pool.get() | {"embedding": embedding}))
    expect(visit.card("Embedding").get_by_role("progressbar")).to_have_attribute("aria-valuenow", "25")
    page.route(f"**{pool.path}", lambda route: route.abort())
    visit.sees("The service cannot be reached. This may be out of date.")
    visit.sees("No ranking yet")
    page.goto(f"{visit.url}/#/pools/missing")
    expect(page.get_by_role("alert").filter(has_text="Not found")).to_have_count(1)
