import csv
import io

import numpy as np
import pytest

from tests.people import team
from tests.support.api import ok
from tests.support.servers import wait_until

IDS = [f"i{n}" for n in range(900)]


def exported(pool):
    text = pool.http.get(pool.path + "/export").text
    return {row["id"]: row for row in csv.DictReader(io.StringIO(text))}


def annotators(pool):
    return {row["name"]: row for row in pool.get("/annotators", wait=60)["data"]}


@pytest.fixture
def pool(new_pool):
    pool = new_pool(classes=team.CLASSES)
    pool.upload(team.items(len(IDS)))
    return pool


def test_error_rates_come_from_one_label_an_item(pool):
    shares = dict(zip(team.SLIPS, (IDS[:290], IDS[290:580], IDS[580:890]), strict=True))
    for name, ids in (shares | {"newcomer": IDS[890:]}).items():
        team.label(pool, name, ids)
    found = annotators(pool)
    assert found["newcomer"]["error_rate"] is None
    for name, ids in shares.items():
        true, rate = np.mean([team.answer(name, i) != team.truth(i) for i in ids]), found[name]["error_rate"]
        assert rate["low"] <= true <= rate["high"]
        assert rate["value"] == pytest.approx(true, abs=0.03)
    mistake = found["careless"]["confusions"][0]
    for example in mistake["examples"]:
        item = example["id"]
        assert (mistake["said"], mistake["meant"]) == (team.answer("careless", item), team.truth(item))
        assert example["text"] == f"text {item[1:]}"
    (notice,) = pool.get()["notices"]
    assert (notice["code"], "'careless'" in notice["message"]) == ("unreliable_annotator", True)
    assert pool.next("careful")["notices"] == []

    sure = {True: [], False: []}
    for item, row in exported(pool).items():
        sure[row["label"] == team.truth(item)].append(float(row["label_confidence"]))
    assert np.mean(sure[False]) < 0.3 < 0.9 < np.mean(sure[True])
    assert pool.labels()["i580"] == team.answer("careless", "i580")
    assert len(sure[False]) > 80, "no model overrules a person"

    ok(pool.post("/classes", {"rename": {mistake["said"]: "renamed"}}))
    assert pool.get("/annotators", wait=0)["data"][2]["confusions"][0]["said"] == "renamed"
    ok(pool.post("/withdrawals", {"annotator": "careless"}))
    assert pool.get()["notices"] == []


def test_the_model_breaks_ties_and_the_export_says_who_decided(pool):
    ok(pool.patch(labels_per_item=2))
    for name in ("average", "careless"):
        team.label(pool, name, IDS[:400])
    tied = [item for item in IDS[:400] if team.answer("average", item) != team.answer("careless", item)]
    ok(pool.post("/review", {"decisions": [{"id": tied[0], "label": "d"}], "reviewer": "reviewer"}))
    wait_until(lambda: exported(pool) and not pool.get("/annotators", wait=0)["computing"], "the model")
    rows = exported(pool)
    assert sum(rows[item]["label"] != team.truth(item) for item in tied[1:]) <= len(tied) // 25
    assert {item: row["label"] for item, row in rows.items()} == pool.labels()
    assert [item for item, row in rows.items() if row["label_disputed"] == "true"] == tied[1:]
    assert [rows[tied[0]][name] for name in ("label", "decided_by", "label_confidence")] == [
        "d",
        "reviewer",
        "1.0",
    ]
    for item in tied[1:]:
        assert team.answer(rows[item]["decided_by"], item) == rows[item]["label"]

    item = next(one for one in IDS[400:] if team.answer("average", one) != team.answer("careless", one))
    for name in ("average", "careless"):
        team.label(pool, name, [item])
    assert pool.labels()[item] == team.answer("average", item), (
        "the better annotator wins until a model looks"
    )


def test_votes_alone_give_error_rates_in_a_pool_without_vectors(new_pool):
    pool = new_pool(classes=team.CLASSES, labels_per_item=3)
    pool.upload([{"id": item} for item in IDS[:300]])
    for name in team.SLIPS:
        team.label(pool, name, IDS[:300])
    for name, row in annotators(pool).items():
        assert row["error_rate"]["value"] == pytest.approx(team.SLIPS[name], abs=0.05)


def test_the_notice_comes_without_anyone_asking(pool):
    ok(pool.patch(auto_select=True, strategy="random"))
    team.label(pool, "careful", IDS[:150])
    team.label(pool, "careless", IDS[150:300])
    wait_until(
        lambda: [one["code"] for one in pool.get()["notices"]] == ["unreliable_annotator"], "a notice", 60
    )


def test_a_tie_stays_as_it_is_while_nothing_speaks_for_either_vote(pool):
    ok(pool.patch(labels_per_item=2))
    for name, label in (("first", "a"), ("second", "b")):
        pool.label({"i0": label, "i1": label}, name)
    assert not pool.get("/review", wait=60)["stale"]
    assert pool.labels() == {"i0": "b", "i1": "b"}
