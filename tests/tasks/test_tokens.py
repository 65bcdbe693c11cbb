from math import log

import pytest

from tests.support.api import refused
from tests.tasks.samples import task_pool


def sentence(name, *best, **fields):
    return {"id": name, "token_probabilities": [[p, 1 - p] for p in best]} | fields


def scores(pool, **request):
    return {result["id"]: result["score"] for result in pool.results(pool.run_job(**request))}


def test_the_three_measures_do_not_favour_long_texts(new_pool):
    pool = task_pool(new_pool, "tokens")
    pool.upload([sentence("long", *[0.9] * 40), sentence("short", 0.5, 1)])
    unsure = -0.9 * log(0.9) - 0.1 * log(0.1)
    assert scores(pool, strategy="least-confidence") == pytest.approx(
        {"long": -log(0.9), "short": log(2) / 2}, abs=1e-5
    )
    assert scores(pool, strategy="entropy") == pytest.approx({"long": unsure, "short": log(2) / 2}, abs=1e-5)
    assert scores(pool, strategy="entropy", params={"aggregate": "max"}) == pytest.approx(
        {"long": unsure, "short": log(2)}, abs=1e-5
    )


@pytest.mark.parametrize("strategy", ["auto", "random", "entropy"])
def test_a_budget_counts_tokens_unless_an_item_has_a_cost(new_pool, strategy):
    pool = task_pool(new_pool, "tokens")
    items = [sentence(f"i{n}", *[0.5 + n / 50] * 10) for n in range(20)]
    pool.upload([*items, sentence("dear", 0.5, cost=36), sentence("long", *[0.5] * 36)])
    picks = pool.picks(strategy=strategy, params={"budget": 35})
    assert len(picks) == 3
    assert not {"dear", "long"} & set(picks)


def test_spans_count_code_points_may_nest_and_come_back_in_order(new_pool):
    pool = task_pool(new_pool, "tokens")
    pool.upload([{"id": "post", "text": "🙂 Bank of Köln"}])
    bank, town = {"start": 2, "end": 14, "label": "a"}, {"start": 10, "end": 14, "label": "b"}
    problem = refused(pool.send_labels({"post": [town | {"end": 15}]}), 422, "invalid_label")
    assert "14 characters" in problem["detail"]
    pool.label({"post": [town, bank]})
    assert pool.labels() == {"post": [bank, town]}


def test_the_tags_of_the_model_are_not_the_classes_of_the_spans(new_pool):
    pool = new_pool(task="tokens")
    pool.upload([sentence("one", 0.9, text="Paris"), sentence("two", 0.5), sentence("three", 1)])
    pool.label({"one": [{"start": 0, "end": 5, "label": "place"}]})
    assert pool.get()["classes"] == ["place"]
    assert scores(pool, strategy="entropy") == pytest.approx({"two": log(2), "three": 0}, abs=1e-5)
