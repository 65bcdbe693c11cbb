import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import HOSTILE
from tests.people import team

pytestmark = pytest.mark.browser


def test_a_lead_finds_the_careless_annotator_withdraws_their_labels_and_undoes_it(visit, new_pool):
    pool, page = new_pool(classes=team.CLASSES), visit.page
    pool.upload(team.items(300))
    team.label(pool, "careful", [f"i{n}" for n in range(150)])
    pool.label({f"i{n}": team.answer("careless", f"i{n}") for n in range(150, 300)}, HOSTILE)
    visit.open(f"#{pool.path}/team")
    expect(visit.card("Mistakes").get_by_role("row").filter(has_text="errs often")).to_contain_text(HOSTILE)
    page.get_by_text(f"Likely mistakes of {HOSTILE}").click()
    expect(visit.card("Mistakes").locator("details[open] li").first).to_contain_text(": text ")

    visit.click(f"Withdraw the labels of {HOSTILE}")
    visit.agree("Withdraw")
    expect(visit.card("Withdrawn labels")).to_contain_text("150")
    assert len(pool.labels()) == 150
    visit.click("Undo withdrawal 1")
    expect(visit.card("Withdrawn labels")).to_contain_text("undone")
    assert len(pool.labels()) == 300

    page.get_by_label("Experts, one a line").fill("careful")
    visit.click("Save experts")
    expect(visit.card("Mistakes").get_by_role("row").filter(has_text="careful")).to_contain_text("expert")
    assert pool.get()["experts"] == ["careful"]
