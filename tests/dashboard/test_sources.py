"""The overview's cards on sources and class shares, in a pool that has no vectors."""

from playwright.sync_api import expect

from tests.insights.test_sources import bare, erring, label_a_batch, report, suggest

NAME = "<b>second</b> prompt"


def test_the_overview_compares_two_sources(visit, new_pool):
    pool, truth = bare(new_pool().http, holdout_share=0.3)
    suggest(pool, "first", erring(truth, 2))
    suggest(pool, NAME, truth)
    label_a_batch(pool, truth)
    found = report(pool)
    visit.open(f"#{pool.path}")
    expect(visit.card("Suggestions")).to_contain_text(f"{found['sources'][1]['accuracy']['value']:.1%}")
    expect(visit.card("Which source is better?")).to_contain_text(f"{NAME}first400")
    expect(visit.card("Which source is better?")).to_contain_text("Better")
    share = found["class_shares"][0]["share"]["value"]
    expect(visit.card("Classes in the whole pool")).to_contain_text(f"c0{share:.1%}")
    expect(visit.card("The model")).to_have_count(0)
