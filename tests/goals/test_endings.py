"""A goal's state means what it says, and what it has made stays."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from nextpick.schemas.goal_settings import ModelGoal
from nextpick_tools.simulation.goals import SimulatedPool
from tests.goals.pools import GoalPool, overlapping
from tests.support.api import ApiPool, ok


@pytest.fixture
def http(embedded):
    with embedded.client() as client:
        yield client


@dataclass
class Fixed:
    answers: np.ndarray

    def outputs(self, rows):
        return np.eye(3)[self.answers[rows]]

    def out_of_fold(self):
        return None


def ending(truth, answers, accuracy):
    goal, vectors = ModelGoal(kind="model", accuracy=accuracy), np.zeros((len(truth), 1), np.float32)
    classes = ["sound", "crack", "pore"]
    pool = SimulatedPool(goal, vectors, truth, classes, 100, 0, "random", learner=lambda _: Fixed(answers))
    return pool.run()


@pytest.mark.parametrize("accuracy", [0.9, None])
def test_always_giving_the_commonest_class_reaches_no_goal(accuracy):
    truth = (np.arange(1000) % 25 == 0).astype(int)
    verdict = ending(truth, 0 * truth, accuracy)
    assert (verdict.state, verdict.model.stopped_by) == ("stopped", "no_items")
    assert (verdict.model.baseline.label, verdict.model.weakest_classes[0].name) == ("sound", "crack")
    assert ("is not enough" if accuracy else "not ready for use") in verdict.message
    assert verdict.model.baseline.accuracy == verdict.model.accuracy.value


def test_a_class_that_is_mostly_missed_holds_off_a_good_accuracy():
    truth = np.where(np.arange(1500) % 20 == 0, 2, np.arange(1500) % 2)
    assert ending(truth, truth, 0.8).state == "reached"
    verdict = ending(truth, truth % 2, 0.8)
    assert (verdict.state, verdict.model.accuracy.low > 0.8) == ("stopped", True)
    assert "'pore'" in verdict.message


def test_a_plateau_is_reached_only_without_a_target():
    truth = np.arange(3000) % 2
    answers = truth ^ (np.arange(3000) % 7 == 0)
    endings = [ending(truth, answers, target) for target in (0.95, None)]
    assert [(one.state, one.model.stopped_by) for one in endings] == [
        ("stopped", "plateau"),
        ("reached", "plateau"),
    ]


def work(pool, truth):
    """Until the queue ends, and gives its last answer."""
    while (answer := pool.next("ann", 60, wait=60))["reason"] != "exhausted":
        assert answer["reason"] != "failed", pool.get("/goal")
        if answer["data"]:
            pool.label({item["id"]: truth[item["id"]] for item in answer["data"]}, "ann")
    return answer


def test_a_missed_target_is_not_reached(http):
    pool = GoalPool(http, {"kind": "model", "accuracy": 0.999}, 40)
    work(pool, pool.truth)
    assert (pool.goal()["state"], pool.next("ann")["goal_reached"]) == ("stopped", False)


def test_merging_a_class_into_the_sought_one_reopens_the_search(http):
    pool = GoalPool(http, {"kind": "find", "class": "c0"}, 240, classes=["c0", "c1", "c2", "unmet"])
    assert pool.work(limit=30)
    # No label changes, but the unread items may now hold more of what is sought.
    ok(pool.post("/classes", {"rename": {"unmet": "c0"}}))
    assert pool.goal()["state"] == "working"


def test_a_renaming_an_erasure_and_no_goal_keep_the_machine_labels(http):
    pool = GoalPool(http, {"kind": "finish", "max_error": 0.1}, 400, experts=["ann"])
    assert pool.work(limit=40)
    names = {"c0": "c1", "c1": "new"}
    expected = {item: names.get(name, name) for item, name in pool.machine_labels().items()}
    ok(pool.post("/classes", {"rename": names}))
    assert pool.machine_labels() == expected
    assert (pool.goal()["state"], pool.machine_labels()) == ("reached", expected)

    drawn = [
        one["id"] for one in pool.get("/labels", limit=1000)["data"] if one["origin"]["strategy"] == "audit"
    ]
    ok(pool.post("/erasures", {"ids": drawn[:5] + [expected.popitem()[0] for _ in range(15)]}))
    status = pool.goal()
    certificate = status["finish"]["certificate"]
    assert (status["state"], pool.machine_labels()) == ("stopped", expected)
    assert (certificate["items"], certificate["allowed_errors"], certificate["max_error"]) == (
        380,
        39,
        39 / 380,
    )
    ok(pool.patch(goal=None))
    assert pool.machine_labels() == expected


def vector_pool(http, task, goal, label_of):
    vectors, _ = overlapping(400, gap=8)
    pool = ApiPool(http, task=task, goal=goal, auto_select=True, batch_size=60)
    pool.upload([{"id": f"i{n}", "embedding": vector} for n, vector in enumerate(vectors.tolist())])
    truth = {f"i{n}": label_of(vector) for n, vector in enumerate(vectors.tolist())}
    assert work(pool, truth)["goal_reached"]
    return pool, truth


def test_a_multilabel_pool_is_finished_by_whole_labels(http):
    def tags(vector):
        return ["a"] * (vector[0] > 4) + ["b"] * (vector[2] < 4)

    pool, truth = vector_pool(http, "multilabel", {"kind": "finish", "max_error": 0.1}, tags)
    rows = http.get(f"{pool.path}/export", params={"machine_labels": True, "format": "jsonl"}).iter_lines()
    labels = {row["id"]: row["label"] for row in map(json.loads, rows)}
    assert labels.keys() == truth.keys()
    assert sum(labels[item] != truth[item] for item in truth) <= 40 < pool.get("/goal")["machine_labels"]


def test_regression_reaches_an_r_squared_and_reports_it(http):
    pool, _ = vector_pool(http, "regression", {"kind": "model", "accuracy": 0.8}, lambda v: v[0] - v[1])
    figures, report = pool.get("/goal", wait=60)["model"], pool.get("/report", wait=60)["result"]
    assert (figures["metric"], report["stopping"]["advice"]) == ("r_squared", "stop")
    assert report["accuracy"] == pytest.approx(figures["accuracy"])
    assert pool.get("/models")["data"][0]["root_mean_squared_error"] < 2
