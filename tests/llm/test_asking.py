"""The service's side: what to ask a source next, the examples, and a source's errors."""

from pathlib import Path

from tests.llm.conftest import CLASSES, colours
from tests.models.test_suggestions import suggest
from tests.support.api import ok, refused


def truth(ids):
    return {item: CLASSES[int(item[1:]) % 3] for item in ids}


def ask(pool, limit=1000, **more):
    job = pool.finish(ok(pool.post("/suggestions/next", {"source": "llm", "limit": limit, **more})))
    assert job["state"] == "succeeded", job["error"]
    return job, {one["id"]: one["examples"] for one in pool.results(job)}


def examples_in(pool):
    return {example for some in ask(pool)[1].values() for example in some}


def test_no_label_of_the_holdout_or_the_control_is_an_example_nor_that_of_a_copy(new_pool):
    pool = new_pool(classes=CLASSES, holdout_share=0.3, control_share=0.2, batch_size=16, embedder=None)
    pool.upload(items := colours(60))
    pool.label(truth(pool.picks()))
    arms = {label["id"]: label["origin"]["arm"] for label in pool.get("/labels")["data"]}
    assert set(arms.values()) == {"active", "holdout", "control"}
    control = next(one for one in items if arms.get(one["id"]) == "control")
    pool.upload([control | {"id": "copy"}])
    pool.label({"copy": "red"})
    active = {item for item, arm in arms.items() if arm == "active"}
    assert examples_in(pool) == active
    assert ask(pool)[1].keys() == {"copy", *(one["id"] for one in items)} - active


def test_no_label_of_an_audit_is_an_example(client, pool):
    client.put_pool(
        pool, classes=CLASSES, embedder=None, batch_size=10, goal={"kind": "finish", "max_error": 0.2}
    )
    client.upload(pool, colours(200))
    while items := client.next(pool, "a", limit=10, wait=120).data:
        client.add_labels(pool, truth(item.id for item in items), "a")
    audited = {one.id for one in client.labels(pool) if "audit" in (one.origin.arm, one.origin.strategy)}
    results = client.results(client.wait(client.start_asking(pool, "llm", 200, strategy="random")))
    shown = {example for one in results for example in one.examples}
    assert audited
    assert shown
    assert not shown & audited
    assert audited <= {one.id for one in results}


def test_the_answers_so_far_decide_what_is_asked_and_people_keep_their_queue(new_pool):
    pool = new_pool(classes=CLASSES, auto_select=False, embedder=None)
    pool.upload(colours(60))
    ok(
        suggest(
            pool, {item: name for item, name in truth(f"i{n}" for n in range(60)).items() if name != "blue"}
        )
    )
    ok(suggest(pool, {"i2": "mauve"}))
    ok(suggest(pool, {"i5": "blue"}, "another"))
    job, picks = ask(pool)
    assert picks.keys() == {f"i{n}" for n in range(5, 60, 3)}
    assert (job["diagnostics"]["answered"], job["diagnostics"]["unanswered"]) == (41, 19)
    ok(suggest(pool, dict.fromkeys(["i2", *(f"i{n}" for n in range(30, 60))])))
    assert list(truth(ask(pool, 1)[1]).values()) == ["blue"]
    assert pool.get()["ranking"] is None


def test_an_erased_example_leaves_the_results(new_pool):
    pool = new_pool(classes=CLASSES, auto_select=False, embedder=None)
    pool.upload(colours(3))
    pool.label(truth(["i0", "i1"]))
    job, _ = ask(pool)
    ok(pool.post("/erasures", {"ids": ["i0"]}))
    assert [one["examples"] for one in pool.results(job)] == [["i1"]]


def test_errors_are_kept_listed_and_withdrawn(new_pool):
    pool = new_pool(classes=CLASSES, auto_select=False, embedder=None)
    pool.upload(colours(4))
    given = {"i0": "red", "i1": "mauve", "i2": "Sorry. " * 50}
    assert ok(suggest(pool, given, i1=0.9)) == {"recorded": 3, "unchanged": 0, "errors": 2}
    assert ok(suggest(pool, given, i1=0.9))["unchanged"] == 3
    entry = {"id": "i3", "label": "red", "error": "Refused."}
    refused(pool.post("/suggestions", {"source": "llm", "suggestions": [entry]}), 422, "invalid_request")
    first = pool.get("/suggestions", source="llm", limit=2)
    assert first["data"][1] == {"id": "i1", "label": None, "confidence": None, "error": "Not a class: mauve"}
    assert ok(suggest(pool, {"i2": None}))["recorded"] == 1
    assert pool.get("/suggestions", source="llm", cursor=first["next_cursor"])["data"] == []


def test_an_invented_class_in_a_file_counts_against_its_source(fill, nextpick, client, pool):
    fill(90, holdout_share=0.5, batch_size=90)
    rows = [f"i{n},{['red', 'green', 'mauve' if n % 2 else 'No. ' * 60][n % 3]}\n" for n in range(90)]
    Path("guesses.csv").write_text("id,label\n" + "".join(rows))
    assert (
        "30 of them named no class"
        in nextpick("suggestions", "add", "guesses.csv", "-p", pool, "--source=s").err
    )
    picks = client.select(pool)
    client.add_labels(pool, truth(pick.id for pick in picks))
    held = list(truth(pick.id for pick in picks if pick.holdout).values())
    (source,) = client.report(pool).result.sources
    assert (source.suggestions, source.errors, source.holdout) == (90, 30, len(held))
    assert source.accuracy.low < 2 / 3 < source.accuracy.high < 0.8
