import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import ADMIN_KEY
from tests.support.api import ApiPool, ok

pytestmark = pytest.mark.browser


def execute(page, operation):
    """Sends the example as the page shows it."""
    block = page.locator(f".opblock[id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    with page.expect_response(lambda response: response.request.resource_type == "fetch") as sent:
        block.get_by_role("button", name="Execute").click()
    assert sent.value.ok, sent.value.text()
    block.locator(".opblock-summary-control").click()
    return sent.value.json()


def test_the_examples_work_with_a_key_and_nothing_else_is_loaded(new_visit, http):
    pool = ApiPool(http, "tickets", embedder=None)
    visit = new_visit()
    page = visit.page
    visit.load("docs")
    expect(page.locator(".opblock")).to_have_count(
        sum(map(len, ok(http.get("/openapi.json"))["paths"].values()))
    )
    visit.click("Authorize")
    page.get_by_label("auth-bearer-value").fill(ADMIN_KEY)
    page.get_by_label("Apply credentials").click()
    page.locator(".modal-ux").get_by_text("Close").click()

    assert execute(page, "post_snapshot")["added"] > 0
    pool.run_job(strategy="random")
    assert execute(page, "next_items")["data"][0]["lease_expires_at"]
    assert all(url.startswith((visit.url, "data:")) for url in visit.requests)
