"""Each goal through HTTP, with three annotators and a killed service on the way.

A kind of goal is one entry of `CASES`: its setting, and what must hold at its end.
"""

import pytest

from tests.goals.pools import GoalPool
from tests.support.api import ok
from tests.support.deployment import Deployment

ANNOTATORS = ("ann", "bob", "cy")


def model_is_shown(pool, status):
    figures = status["model"]
    assert figures["stopped_by"] == "accuracy"
    # Labels that come after the stop can widen the interval. Only one that refutes it reopens the goal.
    assert figures["accuracy"]["high"] > 0.85
    rows, unlabelled = pool.exported(predictions=True), pool.truth.keys() - pool.labels().keys()
    assert sum(rows[item]["prediction"] == pool.truth[item] for item in unlabelled) > 0.85 * len(unlabelled)
    assert len(pool.labels()) < len(pool.truth) / 2
    assert pool.get("/models")["data"][0]["version"] == figures["model"]


def pool_is_finished(pool, status):
    rows, certificate = pool.exported(machine_labels=True), status["finish"]["certificate"]
    assert rows.keys() == pool.truth.keys()
    assert {item for item, row in rows.items() if row["source"] == "person"} == pool.labels().keys()
    assert certificate["machine_labels"] == status["machine_labels"] > len(rows) / 2
    # The draws are random, but a model trained near the boundary errs far less often than it may.
    assert sum(row["label"] != pool.truth[item] for item, row in rows.items()) <= 0.05 * len(rows)
    assert certificate["model"] == pool.get("/models")["data"][0]["version"]


def class_is_found(pool, status):
    figures, labels = status["find"], pool.labels()
    sought = {item for item, name in pool.truth.items() if name == "c0"}
    assert figures["stopped_by"] == "heuristic"
    assert 0.95 * len(sought) <= len(sought & labels.keys()) == figures["found"]
    assert figures["read"] == len(labels) < 0.7 * len(pool.truth)


CASES = {
    "model": ({"kind": "model", "accuracy": 0.85}, model_is_shown),
    "finish": ({"kind": "finish"}, pool_is_finished),
    "find": ({"kind": "find", "class": "c0"}, class_is_found),
}


def restart(service):
    for process in (service.api, *service.workers):
        process.kill()
        process.wait()
    if service.workers:
        service.start_worker()
    service.start_api()


@pytest.fixture(scope="module", params=["embedded", "postgres"])
def halfway(request, tmp_path_factory):
    """A pool for each goal. The service died while annotators held items and jobs were due."""
    postgres = request.getfixturevalue("postgres") if request.param == "postgres" else None
    service = Deployment(tmp_path_factory.mktemp("goals"), postgres, job_lease_seconds=5)
    with service, service.client() as http:
        pools = {kind: GoalPool(http, goal, 900) for kind, (goal, _) in CASES.items()}
        for pool in pools.values():
            assert not pool.work(ANNOTATORS, 10, until=lambda pool=pool: len(pool.labels()) >= 60)
            assert pool.take("ann", 5, wait=30)
        restart(service)
        ok(http.get("/healthz"))
        yield pools


@pytest.mark.parametrize("kind", CASES)
def test_polling_and_labelling_reach_the_goal(halfway, kind):
    pool = halfway[kind]
    assert pool.goal()["state"] == "working"
    assert pool.work(ANNOTATORS, 10)
    status = pool.goal()
    assert (status["state"], status["labels_left"], status["stale"]) == ("reached", 0, False)
    assert {name for label in pool.get("/labels", limit=1000)["data"] for name in label["annotators"]} == {
        *ANNOTATORS
    }
    CASES[kind][1](pool, status)
