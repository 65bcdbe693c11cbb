"""Multi-label and regression: the built-in head, or the caller's own outputs."""

from math import log

import pytest

from tests.support.api import ok
from tests.tasks.samples import task_pool


def line(*places):
    return [{"id": str(x), "embedding": [x, 0]} for x in places]


def first(pool, strategy="entropy"):
    job = pool.run_job(strategy=strategy)
    return pool.results(job)[0]["id"], job["diagnostics"]["probabilities"]


def test_multilabel_takes_the_head_until_the_caller_sends_probabilities(new_pool):
    pool = task_pool(new_pool, "multilabel")
    pool.upload(line(-6, -5, -4, 0, 4, 5, 6))
    pool.label({"-6": ["a", "b"], "-4": ["b", "a", "a"], "4": [], "6": []})
    assert pool.labels()["-4"] == ["a", "b"]
    assert first(pool) == ("0", "head")
    pool.upload([{"id": x, "probabilities": [p] * 3} for x, p in ((-5, 0.99), (0, 0.9), (5, 0.6))])
    assert first(pool) == ("5", "caller")


def test_a_multilabel_item_without_probabilities_is_the_least_certain(new_pool):
    pool = task_pool(new_pool, "multilabel")
    pool.upload([{"id": "scored", "probabilities": [0.45] * 3}, {"id": "new"}])
    top = pool.results(pool.run_job(strategy="entropy"))[0]
    assert (top["id"], top["score"]) == ("new", pytest.approx(log(2)))


@pytest.mark.parametrize("strategy", ["auto", "entropy", "badge", "ll4al"])
def test_multilabel_works_while_no_label_has_named_a_class(new_pool, strategy):
    pool = new_pool(task="multilabel")
    pool.upload(line(*range(8)))
    pool.label({"0": [], "1": []})
    assert len(pool.picks(strategy=strategy, batch_size=3)) == 3


def test_regression_takes_the_head_until_the_caller_sends_a_spread(new_pool):
    pool = task_pool(new_pool, "regression")
    pool.upload(line(0, 1, 2, 3, 4, 30))
    pool.label({"0": 0.1, "2": 4, "4": 7.5})
    assert first(pool) == ("30", "head")
    pool.upload([{"id": x, "spread": spread} for x, spread in ((1, 0.1), (3, 2), (30, 0.5))])
    assert first(pool) == ("3", "caller")


@pytest.mark.parametrize(
    ("task", "votes", "agreed"),
    [("regression", [1, 100, 2], 2), ("multilabel", [["a", "b"], ["a"], ["c", "a", "b"]], ["a", "b"])],
)
def test_several_annotators_agree_by_the_median_or_class_by_class(new_pool, task, votes, agreed):
    pool = task_pool(new_pool, task, labels_per_item=3)
    pool.upload(line(0))
    for annotator, vote in enumerate(votes):
        pool.label({"0": vote}, f"annotator-{annotator}")
    assert pool.labels() == {"0": agreed}


@pytest.mark.parametrize(
    ("task", "cells", "labels"),
    [
        ("regression", ["-1.5e3", "0"], [-1500, 0]),
        ("regression", ['"3,5"', '"0,125"'], [3.5, 0.125]),
        ("multilabel", ['"[""b"", ""a""]"', "c"], [["a", "b"], ["c"]]),
    ],
)
def test_labels_come_from_the_cells_of_a_table(new_pool, task, cells, labels):
    pool = task_pool(new_pool, task)
    table = f"id,x,label\none,1,{cells[0]}\ntwo,2,{cells[1]}\nthree,3,\n"
    ok(pool.post("/snapshots", content=table, headers={"Content-Type": "text/csv"}))
    assert pool.labels() == dict(zip(("one", "two"), labels, strict=True))


@pytest.mark.parametrize(
    ("task", "cell", "cause"),
    [
        ("regression", "1,250", "decimals or thousands"),
        ("regression", "1.250,5", "not a plain number"),
        ("multilabel", "a, b", "one class or several"),
    ],
)
def test_a_cell_with_two_readings_is_refused(new_pool, task, cell, cause):
    table = f"id;x;label\none;1;{cell}\ntwo;2;\n"
    answer = task_pool(new_pool, task).post("/snapshots", content=table, headers={"Content-Type": "text/csv"})
    assert (answer.status_code, answer.json()["item"]) == (422, "one")
    assert cause in answer.json()["detail"]
