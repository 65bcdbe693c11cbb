import numpy as np
import pytest

from nextpick_server.work import auto_select


def started(service, new_pool, goal, batch_size):
    pool = new_pool(embedder=None, classes=["x", "y"], batch_size=batch_size, auto_select=True, goal=goal)
    points = np.random.default_rng(0).normal(size=(200, 3)).tolist()
    pool.upload([{"id": n, "embedding": point} for n, point in enumerate(points)])
    pool.label({0: "x", 1: "y"})
    service.run_jobs()
    return pool


@pytest.mark.parametrize(("pause", "learned"), [(3600, [6, 12]), (0, list(range(1, 13)))])
def test_a_search_learns_each_answer_unless_they_come_in_a_burst(
    service, new_pool, monkeypatch, pause, learned
):
    monkeypatch.setattr(auto_select, "_PAUSE_SECONDS", 0)
    pool = started(service, new_pool, {"kind": "find", "class": "x"}, 50)
    monkeypatch.setattr(auto_select, "_PAUSE_SECONDS", pause)
    fresh_after = []
    for number in range(1, 13):
        pool.label(dict.fromkeys(pool.take("ann"), "y"), "ann")
        service.run_jobs()
        if not pool.get("/goal")["stale"]:
            fresh_after.append(number)
    assert fresh_after == learned


def test_a_goal_ranks_ahead_for_everyone_at_work_however_quick_its_last_step(service, new_pool, monkeypatch):
    monkeypatch.setattr(auto_select, "_JOBS_AHEAD", 0)
    pool = started(service, new_pool, {"kind": "finish"}, 20)
    for number in range(10):
        pool.take(f"a{number}")
    service.run_jobs()
    assert pool.get()["ranking"]["depth"] >= 45
