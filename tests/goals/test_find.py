import numpy as np
import pytest

from nextpick.schemas.goal_settings import FindGoal
from nextpick_engine.models.relevance import Query
from nextpick_tools.simulation.goals import SimulatedPool
from tests.goals.pools import GoalPool
from tests.support.api import ok

FIND = {"kind": "find", "class": "c0"}


@pytest.fixture
def http(embedded):
    with embedded.client() as client:
        yield client


def heap(items=600, rare=40, gap=4.0, seed=0):
    rng = np.random.default_rng(seed)
    truth = (rng.permutation(items) < rare).astype(int)
    vectors = rng.normal(size=(items, 6)).astype(np.float32)
    vectors[:, 0] += gap * truth
    return vectors, truth


def search(vectors, truth, *, example=True, guaranteed=False, seed=0, batch=20, **more):
    goal = FindGoal.model_validate({"kind": "find", "class": "rare", "guaranteed": guaranteed})
    first = [int(np.where(truth, vectors[:, 0], -9).argmax())] if example else []
    pool = SimulatedPool(goal, vectors, truth, ["other", "rare"], batch, seed, order=first, **more)
    return pool, pool.run()


@pytest.mark.parametrize("example", [True, False])
def test_the_likeliest_come_first_and_the_stop_says_its_kind(example):
    vectors, truth = heap()
    pool, verdict = search(vectors, truth, example=example)
    assert truth[pool.order[:140]].sum() >= 36
    assert verdict.find.found == truth[pool.order].sum() >= 38
    assert verdict.find.read < 450
    assert (verdict.find.stopped_by, verdict.find.sampled) == ("heuristic", 0)
    assert "heuristic stop" in verdict.message
    assert verdict.find.curve[-1].model_dump() == {"read": len(pool.order), "found": verdict.find.found}


def test_words_find_what_the_vectors_do_not_show():
    vectors, truth = heap(gap=0)
    rng = np.random.default_rng(1)
    texts = [
        " ".join(f"w{n}" for n in rng.integers(300, size=120)) + " zebra stripes" * rare for rare in truth
    ]
    pool, _ = search(vectors, truth, example=False, texts=texts, query=Query("zebra", None))
    assert truth[pool.order[:20]].all()
    assert truth[pool.order[:100]].sum() >= 38


def test_only_the_sample_notices_a_group_that_the_ranking_puts_last():
    met = {False: 0, True: 0}
    for seed in range(4):
        vectors, truth = heap(rare=100, gap=8, seed=seed)
        # Their vectors lie in the very middle of the ordinary items.
        hidden = np.argsort(np.linalg.norm(vectors, axis=1))[:100:10]
        truth[hidden] = 1
        for guaranteed in met:
            _, verdict = search(vectors, truth, guaranteed=guaranteed, seed=seed, batch=40)
            met[guaranteed] += verdict.find.found >= 0.95 * truth.sum()
    assert met[True] == 4 > met[False]


def test_skipped_draws_count_as_missed():
    vectors, truth = heap(rare=100, gap=8)
    _, plain = search(vectors, truth, guaranteed=True, batch=40)
    _, skipping = search(vectors, truth, guaranteed=True, batch=40, hard=np.arange(600) % 4 == 3)
    assert (plain.find.stopped_by, skipping.find.stopped_by) == ("guaranteed", "no_items")
    assert "guaranteed stop" in plain.message
    assert "150 skipped items" in skipping.message


def test_a_class_that_never_turns_up_is_read_to_the_end():
    vectors, truth = heap(items=100, rare=0)
    _, verdict = search(vectors, truth, example=False, batch=50)
    assert (verdict.find.stopped_by, verdict.find.read, verdict.find.found) == ("no_items", 100, 0)


def test_the_order_has_learned_all_but_five_answers_of_each_annotator(http):
    pool = GoalPool(http, FIND, 300)
    for _ in range(4):
        items = pool.next("ann", 6, wait=30)["data"]
        pool.label({item["id"]: pool.truth[item["id"]] for item in items}, "ann")
        answer = pool.next("bob", 1)
        assert answer["reason"] == "computing" or answer["data"][0]["round"] > items[0]["round"]
        pool.label({item["id"]: pool.truth[item["id"]] for item in answer["data"]}, "bob")


def test_labels_that_came_with_the_upload_are_no_sign_that_finds_have_dried_up(http):
    pool = GoalPool(http, None, 300)
    sought = [item for item, name in pool.truth.items() if name == "c0"]
    pool.label(dict.fromkeys(sought[:60], "c0"), "ann")
    pool.label({item: name for item, name in pool.truth.items() if name != "c0"}, "ann")
    ok(http.patch(pool.path, json={"goal": FIND}))
    status = pool.goal()
    assert (status["state"], status["find"]["found"], status["find"]["left"]) == ("working", 60, None)


def test_new_items_and_another_class_reopen_the_search(http):
    pool = GoalPool(http, FIND, 300)

    def share_found(name):
        sought = {item for item, own in pool.truth.items() if own == name}
        return len(sought & pool.labels().keys()) / len(sought)

    assert pool.work(limit=30)
    ok(pool.post("/classes", {"rename": {"c0": "rare"}}))
    assert pool.goal()["state"] == "reached"
    ok(pool.post("/classes", {"rename": {"rare": "c0"}}))
    pool.add(90)
    assert pool.goal()["state"] == "working"
    assert pool.work(limit=30)
    assert share_found("c0") >= 0.95 > share_found("c1")
    ok(http.patch(pool.path, json={"goal": FIND | {"class": "c1"}}))
    assert pool.work(limit=30)
    assert share_found("c1") >= 0.95


def test_a_text_pool_is_searched_by_the_classes_description(http):
    pool = GoalPool(http, FIND, 0, class_descriptions={"c0": "about a zebra"})
    vectors, truth = heap(items=200, rare=5, gap=0)
    texts = [f"note {n} " + ("on my zebra" if rare else "on the weather") for n, rare in enumerate(truth)]
    pool.upload(
        [{"id": f"t{n}", "embedding": vectors[n].tolist(), "data": {"text": texts[n]}} for n in range(200)]
    )
    assert all("zebra" in item["data"]["text"] for item in pool.next("ann", 5, wait=30)["data"])
