from dataclasses import dataclass, replace

import numpy as np

from nextpick.schemas.goal_settings import ModelGoal
from nextpick_engine.goals.model import ModelState, decide
from nextpick_tools.simulation.goals import SimulatedPool
from tests.goals.pools import GoalPool
from tests.support.api import ok

ITEMS = 6000


@dataclass
class Model:
    answers: np.ndarray

    def outputs(self, rows):
        return np.eye(2)[self.answers[rows]]

    def out_of_fold(self):
        return None


def play(accuracy, error_at, seed):
    """With a model whose error on the whole pool is `error_at` its number of labels."""
    rng = np.random.default_rng(seed)
    truth, hardness = rng.integers(2, size=ITEMS), rng.permutation(ITEMS) / ITEMS
    pool = SimulatedPool(
        ModelGoal(kind="model", accuracy=accuracy),
        np.zeros((ITEMS, 1), np.float32),
        truth,
        ["a", "b"],
        100,
        seed,
        "random",
        learner=lambda rows: Model(truth ^ (hardness < error_at(len(rows)))),
    )
    return pool.run().model


def test_an_accuracy_that_the_model_lacks_is_seldom_shown():
    endings = [play(0.9, lambda labels: 0.105, seed).stopped_by for seed in range(40)]
    assert endings.count("accuracy") <= 4
    assert set(endings) <= {"accuracy", "plateau"}


def test_an_accuracy_within_reach_is_shown_after_it_is_there():
    for seed in range(5):
        figures = play(0.9, lambda labels: min(0.5, 20 / labels), seed)
        assert figures.stopped_by == "accuracy"
        assert figures.accuracy.low > 0.9
        assert 200 < figures.training_labels < 1000


def test_it_goes_on_while_labels_pay_and_stops_once_they_do_not():
    for seed in range(3):
        figures = play(None, lambda labels: max(0.05, 0.5 - labels / 2000), seed)
        assert figures.stopped_by == "plateau"
        assert 900 <= figures.training_labels < 4500


def test_labels_from_before_the_goal_do_not_leave_it_an_easy_holdout():
    truth, hard = np.arange(1000) % 2, np.arange(1000) < 300

    def learner(rows):
        return Model(truth ^ (hard & ~np.isin(np.arange(1000), rows)))

    goal, vectors = ModelGoal(kind="model", accuracy=0.9), np.zeros((1000, 1), np.float32)
    pool = SimulatedPool(
        goal, vectors, truth, ["a", "b"], 200, 0, "random", learner=learner, order=list(range(300))
    )
    figures = pool.run().model
    assert figures.stopped_by != "accuracy"
    assert figures.accuracy.low < 0.7 < figures.accuracy.high


def test_nothing_is_shown_of_an_upload_that_the_holdout_has_not_reached():
    truth, goal = np.arange(2000) % 2, ModelGoal(kind="model", accuracy=0.7)
    pool = SimulatedPool(
        goal, np.zeros((2000, 1)), truth, ["a", "b"], 100, 0, learner=lambda rows: Model(truth)
    )
    before = pool.state()
    line, training = np.flatnonzero(before.held_out), np.flatnonzero(~before.held_out)[:100]
    for answered, state in ((line[line < 1000], "working"), (line, "reached")):
        labelled = np.isin(np.arange(2000), [*answered, *training])
        now = replace(
            before, load_votes=None, answers=truth, labelled=labelled, complete=labelled, training=training
        )
        verdict = decide(goal, replace(now, uploads=np.array([1000])), ModelState()).verdict
        assert (verdict.state, verdict.model.accuracy.value) == (state, 1)


def test_the_holdout_needs_no_setting_and_a_higher_aim_reopens_the_goal(embedded):
    with embedded.client() as http:
        pool = GoalPool(http, {"kind": "model", "accuracy": 0.7}, 500)
        assert sum(item["holdout"] for item in pool.next(limit=40, wait=30)["data"]) == 8
        pool.label({item: pool.truth[item] for item in pool.take("ann", 12)})
        assert pool.goal()["model"]["code"] == "small_holdout"
        assert pool.work(limit=40)
        before, labelled = pool.goal()["model"], pool.labels()
        late = next(item for item in pool.truth if item not in labelled)
        for label in (pool.truth[late], None):
            pool.label({late: label})
            status, newest = pool.goal(), pool.get("/models")["data"][0]
            assert (status["state"], status["model"]["model"]) == ("reached", newest["version"])
            assert newest["labels"] == before["training_labels"], "one late label trains no new model"
            assert newest["accuracy"] == status["model"]["accuracy"]["value"]

        ok(pool.patch(goal={"kind": "model", "accuracy": 0.999}))
        assert pool.goal()["state"] == "working"
        report = pool.get("/report", wait=60)["result"]
        assert report["accuracy"]
        assert report["stopping"]["advice"] != "stop"
