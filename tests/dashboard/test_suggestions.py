import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import ranked, texts
from tests.support.api import ok

pytestmark = pytest.mark.browser


def test_one_key_confirms_a_suggestion_and_another_overrules_one(visit, new_pool):
    pool = ranked(new_pool(classes=["billing", "outage"], class_descriptions={"outage": "Down"}), texts(2))
    suggestions = [{"id": item, "label": "outage"} for item in ("i0", "i1")]
    ok(pool.post("/suggestions", {"source": "<b>rules</b>", "suggestions": suggestions}))
    visit.start_labelling(pool)
    visit.sees("Suggested by <b>rules</b>")
    expect(visit.page.get_by_role("option", name="outage")).to_contain_text("Down")
    visit.press("Enter", on="i0")
    visit.press("1", on="i1")
    visit.sees("Nothing left to label")
    visit.sees("All saved")
    assert pool.labels() == {"i0": "outage", "i1": "billing"}
