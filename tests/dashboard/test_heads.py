"""From raw items to proposals, with the built-in heads on tiny encoders."""

import json

import pytest
from playwright.sync_api import expect

from nextpick_server.tasks import TASKS
from tests.dashboard.pages import ADMIN_KEY
from tests.dashboard.test_boxes import drag
from tests.embedding import tiny
from tests.embedding.test_boxes import ORIGINAL, scene
from tests.embedding.test_spans import ENTITIES, post, truth
from tests.support.in_process import InProcess

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def service(tmp_path_factory, models):
    folder = tmp_path_factory.mktemp("heads")
    with InProcess(folder, admin_key=ADMIN_KEY, embedders=f"{models}/*") as running:
        yield running


def label_in_turn(visit, pool, count, label):
    """Returns the rest of the ranking."""
    order = pool.picks(batch_size=count + 10)
    visit.start_labelling(pool)
    for item in order[:count]:
        expect(visit.item).to_have_text(item)
        expect(visit.page.locator(".proposed")).to_have_count(0)
        label(item)
    visit.sees("All saved")
    return order[count:]


def rank_again(visit, pool, before):
    """Returns the item that the page then shows first."""
    visit.page.goto(f"{visit.url}/#/nowhere")
    visit.until(lambda: pool.get()["counts"]["leased"] == 0)
    job = pool.run_job(batch_size=len(before))
    after = [pick["id"] for pick in pool.results(job)]
    assert job["diagnostics"]["probabilities"] == "head"
    assert after != before
    visit.start_labelling(pool)
    expect(visit.item).to_have_text(after[0])
    return after[0]


def exported(pool):
    lines = pool.http.get(f"{pool.path}/export", params={"format": "jsonl"}).text.splitlines()
    return {row["id"]: row["label"] for row in map(json.loads, lines)}


def test_twenty_posts_bring_proposals_and_a_new_order(visit, new_pool, models):
    classes, texts = list(ENTITIES.values()), {f"p{n}": post(n) for n in range(60)}
    pool = new_pool(task="tokens", embedder=tiny.word_model(models / "words"), classes=classes)
    pool.upload([{"id": item, "text": text} for item, text in texts.items()])

    def mark(item):
        for word in texts[item].split():
            digit = [str(classes.index(ENTITIES[word]) + 1)] if word in ENTITIES else []
            for key in (*digit, "ArrowRight"):
                visit.page.keyboard.press(key)
        visit.page.keyboard.press("Enter")

    item = rank_again(visit, pool, label_in_turn(visit, pool, 20, mark))
    expect(visit.page.locator("mark.proposed")).to_have_text([w for w in texts[item] if w in ENTITIES])
    visit.press("Enter", on=item)
    visit.until(lambda: len(pool.labels()) == 21)
    assert exported(pool) == {item: truth(texts[item]) for item in pool.labels()}
    visit.follow("Overview")
    expect(visit.card("Goal")).to_contain_text("Choose a goal")


def test_ten_images_bring_proposals_and_a_new_order(visit, new_pool, models):
    classes, scenes = ["red", "blue"], {str(n): scene(n) for n in range(24)}
    pool = new_pool(task="detection", embedder=tiny.patch_model(models / "patches"), classes=classes)
    pool.upload([item for item, _ in scenes.values()])

    def draw(item):
        for box in scenes[item][1]:
            x, y = box["x"], box["y"]
            drag(visit, (x + 0.1, y + 0.1), (x + box["width"], y + box["height"]), ORIGINAL)
            visit.page.keyboard.press(str(classes.index(box["label"]) + 1))
        visit.page.keyboard.press("Enter")

    item = rank_again(visit, pool, label_in_turn(visit, pool, 10, draw))
    assert exported(pool) == {one: scenes[one][1] for one in pool.labels()}
    expect(visit.page.locator(".box.proposed").first).to_be_visible()
    visit.press("Enter", on=item)
    visit.until(lambda: len(pool.labels()) == 11)
    assert TASKS["detection"].agreement(exported(pool)[item], scenes[item][1]) >= 0.5
