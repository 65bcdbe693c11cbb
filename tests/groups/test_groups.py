import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from nextpick_engine import groups
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from tests.insights.pools import fresh
from tests.support.api import blobs, ok, refused

TOPICS = ["card lost", "refund late", "parcel broken"]


def find(points, count):
    rows = np.arange(len(points))
    space = Space(array_reader(points.astype(np.float32), torch.device("cpu")), rows, Monitor())
    return groups.find_groups(space, rows, count, np.random.default_rng(0))


def purity(found, labels):
    return sum(np.bincount(labels[found == group]).max() for group in set(found)) / len(labels)


def test_groups_are_purer_than_k_means():
    points, labels = load_digits(return_X_y=True)
    plain = KMeans(20, random_state=0, n_init=1).fit_predict(points)
    assert purity(find(points, 20).groups, labels) > purity(plain, labels) + 0.02


def test_items_beyond_the_sample_join_their_own_kind(monkeypatch):
    monkeypatch.setattr(groups, "MOST_ITEMS", 0)
    found = find(np.array([item["embedding"] for item in blobs(4500)]), 3)
    assert sum(map(len, found.members)) == 3000
    assert purity(found.groups, np.arange(4500) % 3) == 1


@pytest.mark.parametrize(("points", "count"), [(np.zeros((1, 3)), 1), (np.ones((50, 2)), 1), (np.eye(3), 3)])
def test_few_distinct_points_make_few_groups(points, count):
    assert len(find(points, 5).members) == count


@pytest.fixture
def pool(new_pool):
    pool = new_pool()
    pool.upload(
        [item | {"data": {"text": f"Hello, the {TOPICS[n % 3]}"}} for n, item in enumerate(blobs(90))]
    )
    return pool


def members(pool, group):
    return [item["id"] for item in pool.get("/items", group=group)["data"]]


def suggestions(pool, item):
    return [(one["source"], one["label"]) for one in pool.get("/items/detail", item=item)["suggestions"]]


def test_every_item_is_in_one_group_of_the_last_result(pool):
    refused(pool.http.get(f"{pool.path}/items", params={"group": 0}), 409, "no_results")
    for count in (7, 3):
        found = fresh(pool, "/groups", count=count)["groups"]
        assert len(found) == count
        each = [members(pool, one["group"]) for one in found]
        assert sorted(item for own in each for item in own) == sorted(f"i{n}" for n in range(90))
        assert [len(own) for own in each] == [one["size"] for one in found]
    for one, own in zip(found, each, strict=True):
        assert set(one["examples"]) <= set(own)
        assert {TOPICS[int(item[1:]) % 3] for item in own} == {
            " ".join(one["words"]),
            " ".join(one["words"][::-1]),
        } & set(TOPICS)
    assert fresh(pool, "/groups")["groups"] == found
    refused(pool.http.get(f"{pool.path}/items", params={"group": 3}), 404, "group_not_found")

    ok(pool.post("/erasures", {"ids": [gone := found[0]["examples"][0]]}))
    after = fresh(pool, "/groups", count=3)
    assert after["items"] == 89
    assert all(gone not in one["examples"] for one in after["groups"])


def test_a_name_makes_a_class_and_suggestions_but_no_labels(pool):
    result = fresh(pool, "/groups", count=3)
    first, stray, *_ = members(pool, 0)
    body = {"name": "crads", "leave_out": [stray], "grouping": result["grouping"]}
    assert ok(pool.post("/groups/0/name", body)) == {"name": "crads", "suggested": 29}
    ok(pool.post("/groups/0/name", body | {"name": "cards"}))
    assert (pool.get()["classes"], pool.labels()) == (["cards"], {})
    assert (suggestions(pool, first), suggestions(pool, stray)) == ([("groups", "cards")], [])

    pool.label({first: "cards"})
    ok(pool.post("/classes", {"rename": {"cards": "card"}}))
    view = pool.get("/groups")
    assert (view["stale"], [one["name"] for one in view["result"]["groups"]]) == (False, ["card", None, None])

    ok(pool.post("/groups/0/name", {"name": None}))
    assert suggestions(pool, first) == []
    fresh(pool, "/groups", count=4)
    refused(pool.post("/groups/0/name", body), 409, "groups_changed")


def test_a_split_leaves_the_other_groups_alone(pool):
    before = fresh(pool, "/groups", count=2)
    assert [one["size"] for one in before["groups"]] == [60, 30]
    ok(pool.post("/groups/0/split", {"grouping": before["grouping"]}))
    after = fresh(pool, "/groups")
    assert [(one["group"], one["size"]) for one in after["groups"]] == [(0, 30), (2, 30), (1, 30)]
    assert (after["grouping"], after["groups"][2]) == (before["grouping"], before["groups"][1])
    assert len({int(item[1:]) % 3 for item in members(pool, 2)}) == 1
