import json

import numpy as np

from tests.goals.pools import overlapping


def test_a_goal_is_set_shown_and_taken_away(nextpick, client, pool, tmp_path):
    vectors, truth = overlapping(200)
    np.savez(tmp_path / "pool.npz", embeddings=vectors)
    nextpick("upload", "pool.npz", "-p", pool, "--goal", "finish", "--max-error", 0.2, "-k", 50)
    assert client.pool(pool).goal == {"kind": "finish", "max_error": 0.2, "confidence": 0.95}
    assert nextpick("goal", "-p", pool).out.startswith("Goal finish: working. Training")
    while not (found := client.next(pool, "ann", 50, wait=30)).goal_reached:
        client.add_labels(pool, {item.id: int(truth[int(item.id)]) for item in found.data}, "ann")

    assert "reached. Finished." in nextpick("goal", "-p", pool).out
    assert "goal is reached" in nextpick("next", "-p", pool).err
    count = client.goal(pool).finish.certificate.machine_labels
    assert nextpick("export", "-p", pool, "--machine-labels").out.count(",machine,") == count > 0
    nextpick("export", "-p", pool, "--machine-labels", "-o", "all.csv")
    nextpick("labels", "add", "all.csv", "-p", pool)
    assert client.pool(pool).counts.labelled == 200 - count
    assert f"Revoked {count} " in nextpick("goal", "-p", pool, "--goal", "none", "--revoke").err
    nextpick("goal", "-p", pool, fails="has no goal")
    nextpick("goal", "-p", pool, "--goal", "find", "--class", "owl", fails="no such class")
    nextpick("pools", "update", pool, "--accuracy", 0.9, fails="Add --goal")


def test_simulate_plays_a_goal_and_holds_its_end_against_the_labels(nextpick, tmp_path):
    vectors, truth = overlapping(400)
    np.savez(tmp_path / "all.npz", embeddings=vectors, labels=truth)
    common = ("simulate", "all.npz", "--seeds", 1, "-k", 50, "--goal")
    printed = nextpick(*common, "finish", "--max-error", 0.1, "--json", "out.json").out
    assert "true error" in printed
    assert "\n\nSeed 0: Finished." in printed
    (run,) = json.loads((tmp_path / "out.json").read_text())["runs"]
    by_people = run["items"] - run["verdict"]["finish"]["certificate"]["machine_labels"]
    assert run["items"] == 400
    assert by_people < run["labels"] < by_people + run["verdict"]["finish"]["audit"]["labelled"]
    assert 0 < run["value"] <= 0.1
    assert "at least 70% is shown" in nextpick(*common, "model", "--accuracy", 0.7).out
    nextpick(*common, "finish", "--max-error", 5, fails="goal.max_error")
    nextpick(*common, "find", "--class", "owl", fails="no such class")


def test_a_search_of_a_new_pool_gets_its_two_classes(nextpick, client, pool, tmp_path):
    np.savez(tmp_path / "pool.npz", embeddings=overlapping(50)[0])
    nextpick("upload", "pool.npz", "-p", pool, "--goal", "find", "--class", "owl")
    assert (client.pool(pool).classes, client.pool(pool).goal["class"]) == (["owl", "other"], "owl")
