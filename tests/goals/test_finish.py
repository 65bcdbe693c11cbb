import pytest

from tests.goals.pools import GoalPool
from tests.support.api import ApiPool, ok, refused

FINISH = {"kind": "finish", "max_error": 0.1}


@pytest.fixture
def http(embedded):
    with embedded.client() as client:
        yield client


@pytest.fixture
def finished(http):
    pool = GoalPool(http, FINISH, 400)
    assert pool.work(limit=40)
    assert pool.machine_labels()
    return pool


def test_machine_labels_stay_apart_and_give_way_to_a_person(finished, http):
    people, machine = finished.labels(), finished.machine_labels()
    assert finished.exported().keys() == people.keys()
    assert "audit" in {row["picked_by"] for row in finished.exported().values()}
    assert "source" not in next(iter(finished.exported().values()))
    assert finished.get()["counts"]["labelled"] == len(people) == 400 - len(machine)
    finished.finish(ok(finished.post("/models", {})))
    assert finished.get("/models")["data"][0]["labels"] == len(people)

    item, label = next(iter(machine.items()))
    other = "c1" if label == "c0" else "c0"
    finished.label({item: other}, "bob")
    row = finished.exported(machine_labels=True)[item]
    assert (row["label"], row["source"]) == (other, "person")
    assert finished.work()

    export = http.get(f"{finished.path}/export", params={"machine_labels": True}).content
    copy = ApiPool(http)
    answer = ok(copy.post("/snapshots", content=export, headers={"Content-Type": "text/csv"}))
    assert copy.labels() == finished.labels()
    assert "machine" in answer["warnings"][0]


def test_revoking_reopens_the_goal_and_the_next_audit_has_less_risk_to_spend(finished, embedded):
    before = finished.goal()
    with embedded.paused():
        assert finished.revoke() == before["machine_labels"]
        assert finished.machine_labels() == {}
        assert finished.get("/goal")["state"] == "working"
        assert finished.next("ann")["reason"] == "computing"
    assert finished.work()
    first, second = before["finish"]["audit"], finished.goal()["finish"]["audit"]
    assert second["number"] > first["number"]
    assert first["risk"] + second["risk"] < 0.05

    ok(finished.patch(goal=None))
    assert finished.machine_labels()
    assert finished.take("ann", wait=30)
    assert finished.revoke()
    assert finished.revoke() == 0


def test_new_items_reopen_the_goal_and_only_many_need_a_new_audit(finished):
    before, audit = finished.machine_labels(), finished.goal()["finish"]["audit"]["number"]
    finished.add(3)
    assert finished.goal()["state"] == "working"
    assert finished.machine_labels() == before
    assert finished.work()
    assert finished.labels().keys() >= {"i400", "i401", "i402"}
    assert finished.goal()["finish"]["audit"]["number"] == audit

    labels = len(finished.labels())
    finished.add(600)
    assert finished.work(limit=40)
    assert len(finished.labels()) - labels < 300
    assert finished.exported(machine_labels=True).keys() == finished.truth.keys()


def test_machine_labels_stay_until_a_second_upload_has_its_own_certificate(finished):
    before, audits = finished.machine_labels(), set()
    finished.add(600)
    assert finished.goal()["machine_labels"] == len(before)
    ok(finished.post("/classes", {"rename": {"c2": "c9"}}))
    finished.truth, before = (
        {item: name.replace("c2", "c9") for item, name in some.items()} for some in (finished.truth, before)
    )

    def is_certified_again():
        status, now = finished.goal(), finished.machine_labels()
        audits.add((status["finish"]["audit"] or {}).get("number"))
        if now.keys() - before.keys():
            return True
        assert now == {item: before[item] for item in before.keys() - finished.labels().keys()}
        return False

    finished.work(("ann", "bob"), until=is_certified_again)
    assert 2 in audits
    assert finished.work()
    assert finished.goal()["machine_labels"] == len(finished.machine_labels()) > 600


@pytest.mark.parametrize("how", ["revoked", "stricter"])
def test_machine_labels_that_await_a_new_audit_can_be_withdrawn(finished, how):
    finished.add(600)
    count = finished.goal()["machine_labels"]
    assert count
    if how == "revoked":
        assert finished.revoke() == count
    else:
        ok(finished.patch(goal=FINISH | {"max_error": 0.03}))
    assert (finished.goal()["machine_labels"], finished.machine_labels()) == (0, {})


def test_merged_classes_end_the_certificate_at_once(finished, embedded):
    with embedded.paused():
        ok(finished.post("/classes", {"rename": {"c2": "c1"}}))
        assert finished.machine_labels() == {}
        assert finished.get("/goal")["state"] == "working"
    finished.truth = {item: "c1" if name == "c2" else name for item, name in finished.truth.items()}
    assert finished.work()
    assert set(finished.machine_labels().values()) == set(finished.truth.values())


def test_a_new_class_a_typo_and_a_filter_keep_the_machine_labels(finished):
    before = finished.machine_labels()
    ok(finished.post("/classes", {"add": ["c3"]}))
    ok(finished.patch(open_classes=True))
    item = next(iter(before))
    finished.label({item: "tpyo"}, "bob")
    finished.goal()
    finished.label({item: None}, "bob")
    assert (finished.goal()["state"], finished.machine_labels()) == ("reached", before)

    ok(finished.patch(filter={"part": "none"}))
    finished.upload([{"id": item, "metadata": {"part": "none"}} for item in list(finished.truth)[:200]])
    status = finished.goal()
    assert (status["state"], status["finish"]["certificate"]["items"]) == ("reached", 400)
    assert finished.machine_labels() == before


def test_more_contradictions_than_errors_are_allowed_refute_the_certificate(finished):
    other = {item: "c1" if name == "c0" else "c0" for item, name in finished.machine_labels().items()}
    finished.label(dict(list(other.items())[:41]), "bob")
    assert (finished.goal()["state"], finished.machine_labels()) == ("working", {})


def test_evidence_that_is_taken_back_ends_the_certificate_at_once(finished, embedded):
    labels = finished.get("/labels", limit=1000)["data"]
    drawn = [label["id"] for label in labels if label["origin"]["strategy"] == "audit"]
    with embedded.paused():
        finished.label(dict.fromkeys(drawn), "ann")
        assert finished.machine_labels() == {}
    assert finished.goal()["state"] == "working"
    assert finished.work()


def test_a_stricter_goal_ends_the_certificate_at_once_and_takes_more_labels(finished, embedded):
    labels = len(finished.labels())
    with embedded.paused():
        ok(finished.patch(goal=FINISH | {"max_error": 0.2}))
        assert finished.machine_labels()
        for stricter in ({"confidence": 0.99}, {"max_error": 0.03}):
            ok(finished.patch(goal=FINISH | stricter))
            assert (finished.machine_labels(), finished.get("/goal")["machine_labels"]) == ({}, 0)
    assert finished.work(limit=40)
    assert len(finished.labels()) > labels
    assert finished.goal()["finish"]["certificate"]["allowed_errors"] == 12


def test_an_audit_shows_no_prediction_and_counts_a_skip_as_wrong(http):
    pool = GoalPool(http, FINISH, 400, auto_select=False)
    assert pool.next("ann")["reason"] == "needs_job"
    while pool.run_job(seed=0)["diagnostics"]["goal"]["phase"] == "training":
        pool.label({item: pool.truth[item] for item in pool.take("ann", 40)})
    first, second = pool.next("bob", 2)["data"]
    assert (first["prediction"], second["prediction"]) == (None, None)
    assert "audit" in first["explanation"]["reason"]

    pool.act("skip", "bob", second["id"])
    pool.run_job()
    assert pool.goal()["finish"]["audit"]["labelled"] == 0, "the evidence must end at the first open draw"
    pool.act("skip", "bob", first["id"])
    pool.run_job()
    figures = pool.goal()["finish"]
    assert figures["audit"]["labelled"] == figures["audit"]["wrong"] == figures["skipped"] == 2

    ok(pool.patch(auto_select=True))
    assert pool.work(["bob"], 40)
    assert pool.truth.keys() - pool.exported(machine_labels=True).keys() == {first["id"], second["id"]}


def test_two_labels_an_item_and_a_holdout_reach_the_goal_too(http):
    pool = GoalPool(http, FINISH, 300, labels_per_item=2, holdout_share=0.2)
    assert pool.work(["ann", "bob"], 40)
    assert pool.goal()["machine_labels"] > 100


def test_a_pool_of_one_class_is_finished_without_a_second(http):
    pool = GoalPool(http, FINISH, 400)
    pool.truth = dict.fromkeys(pool.truth, "c1")
    # An annotator who outruns the worker gets one more batch of training, which would blur the count.
    pool.work(limit=40, until=lambda: pool.goal()["state"] == "reached")
    assert pool.work()
    assert list(pool.machine_labels().values()).count("c1") > 250


def test_suggestions_or_probabilities_are_certified_without_vectors(http):
    for field in ("suggestions", "probabilities"):
        pool = GoalPool(http, FINISH, 0, embedder=None, experts=["eve"])
        pool.truth = {f"i{n}": f"c{n % 3}" for n in range(300)}
        # A fifth is wrong, and has the lower confidence.
        said = {item: ((n + (n < 60)) % 3, 0.8 if n < 80 else 0.9) for n, item in enumerate(pool.truth)}
        items = [{"id": item} for item in said]
        if field == "probabilities":
            for item, (name, sure) in zip(items, said.values(), strict=True):
                item["probabilities"] = [sure if index == name else (1 - sure) / 2 for index in range(3)]
        pool.upload(items)
        if field == "suggestions":
            given = [{"id": item, "label": f"c{c}", "confidence": sure} for item, (c, sure) in said.items()]
            ok(pool.post("/suggestions", {"source": "llm", "suggestions": given}))
        assert pool.work(["eve"], 40)
        rows, certificate = pool.exported(machine_labels=True), pool.goal()["finish"]["certificate"]
        assert (certificate["reference"], certificate["model"]) == ("experts", None)
        assert certificate["machine_labels"] > 60
        assert sum(rows[item]["label"] != name for item, name in pool.truth.items()) <= 30


def test_with_nothing_to_guess_from_someone_alone_labels_everything_and_is_asked_again(http):
    pool = ApiPool(http, goal=FINISH, auto_select=True, embedder=None)
    pool.upload([{"id": item} for item in "abc"])
    for _ in range(2):
        pool.label(dict.fromkeys(pool.take("ann", 3, wait=30), "x"), "ann")
    assert pool.next("ann", wait=30)["goal_reached"]
    assert pool.get("/goal")["finish"]["certificate"]["machine_labels"] == 0


@pytest.mark.parametrize(
    ("settings", "code", "words"),
    [
        ({"goal": FINISH, "task": "regression"}, "unsupported_goal", "classification, multilabel, tokens"),
        ({"goal": {"kind": "model"}, "classes": ["a"]}, "unsupported_goal", "two classes"),
        ({"goal": {"kind": "find", "class": "z"}, "classes": ["a", "b"]}, "unknown_class", "'z'"),
        ({"goal": {"kind": "win"}}, "invalid_request", "finish"),
        ({"goal": FINISH | {"max_error": 5}}, "invalid_request", "less than 1"),
        ({"goal": FINISH | {"recall": 0.9}}, "unknown_field", "recall"),
    ],
)
def test_an_impossible_goal_is_refused_with_its_reason(http, settings, code, words):
    assert words in refused(http.put("/pools/impossible", json=settings), 422, code)["detail"]
    refused(http.get("/pools/impossible"), 404, "pool_not_found")
