"""Three annotators who slip and an expert run each goal to its end, with a restart on the way."""

import csv
import io
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.people import team
from tests.support.api import ApiPool
from tests.support.in_process import InProcess

pytestmark = pytest.mark.slow

EVERYONE = (*team.SLIPS, "expert")
ITEMS = 600
GOALS = {
    "finish": {"kind": "finish", "max_error": 0.05},
    "model": {"kind": "model", "accuracy": 0.85},
    "find": {"kind": "find", "class": "a", "recall": 0.9},
}


@pytest.fixture(params=["sqlite", "postgres"])
def restart(request, tmp_path):
    """Gives a client of a new service on the same database."""
    postgres = request.getfixturevalue("postgres") if request.param == "postgres" else None
    settings = {"database_url": postgres.new_database()} if postgres else {}
    with ExitStack() as stack:

        def start():
            stack.close()
            service = InProcess(tmp_path, **settings)
            service.database_url = settings.get("database_url", service.database_url)
            return stack.enter_context(stack.enter_context(service).client())

        yield start


def work(pool, annotators, answers, until=lambda: False):
    """Adds each answer to `answers`, with its item as it was shown."""
    deadline = time.monotonic() + 300
    while not until():
        polls = {name: pool.next(name, 10, wait=60) for name in annotators}
        if all(poll["reason"] == "exhausted" for poll in polls.values()):
            return
        assert time.monotonic() < deadline, (polls, pool.get("/goal"))
        for name, poll in polls.items():
            assert poll["reason"] != "failed", pool.get()["notices"]
            team.label(pool, name, [item["id"] for item in poll["data"]])
            answers += [(name, item) for item in poll["data"]]


def exported(pool):
    text = pool.http.get(pool.path + "/export", params={"machine_labels": True}).text
    return {row["id"]: row for row in csv.DictReader(io.StringIO(text))}


def wrong(rows):
    return sum(row["label"] != team.truth(item) for item, row in rows.items())


def new_pool(http, kind):
    return ApiPool(
        http, classes=team.CLASSES, goal=GOALS[kind], experts=["expert"], auto_select=True, batch_size=40
    )


@pytest.mark.parametrize("kind", GOALS)
def test_a_team_that_slips_reaches_the_goal(restart, kind):
    pool, answers = new_pool(restart(), kind), []
    pool.upload(team.items(ITEMS))
    work(pool, EVERYONE, answers, until=lambda: len(answers) >= 60)
    assert pool.get("/goal")["state"] == "working"
    pool.http = restart()
    work(pool, EVERYONE, answers)

    goal, rows = pool.get("/goal", wait=60), exported(pool)
    assert goal["state"] == "reached", goal
    assert len(answers) < ITEMS
    assert {name for name, item in answers if item["holdout"]} <= {"expert"}
    assert not any(item["prediction"] or item["suggestion"] for _, item in answers if item["again"])
    assert {item: int(row["votes"]) for item, row in rows.items() if row["source"] == "person"} == Counter(
        item["id"] for _, item in answers
    )
    if kind == "finish":
        assert len(rows) == ITEMS
        assert wrong(rows) <= 0.05 * ITEMS
    if kind == "find":
        found = [item for item, row in rows.items() if row["label"] == "a" == team.truth(item)]
        assert len(found) >= 0.9 * ITEMS / len(team.CLASSES)


def test_an_expert_cleans_a_labelled_data_set(restart):
    pool, answers = new_pool(restart(), "finish"), []
    pool.upload([item | {"label": team.answer("careless", item["id"])} for item in team.items(ITEMS)])
    assert wrong(exported(pool)) > 0.2 * ITEMS
    work(pool, ["expert"], answers)
    assert pool.get("/goal", wait=60)["state"] == "reached"
    assert wrong(exported(pool)) <= 0.05 * ITEMS
    assert len(answers) < 0.6 * ITEMS
