"""The span head through the service. The encoder is random, so each entity is a letter of its own."""

import io
import json
import zipfile

import numpy as np
import pytest

import nextpick
from nextpick.embedders import words
from nextpick_worker.data import readings
from nextpick_worker.jobs.heads import spans
from tests.embedding import tiny
from tests.models.test_stored import predicted, train
from tests.support.api import ok, refused
from tests.support.in_process import InProcess

ENTITIES = {"q": "person", "z": "location"}


def post(number, entities="qz"):
    rng = np.random.default_rng(number)
    return " ".join(rng.permutation([*rng.choice(list("abcdef"), 7), *entities]))


def truth(text):
    return [
        {"start": at, "end": at + 1, "label": ENTITIES[letter]}
        for at, letter in enumerate(text)
        if letter in ENTITIES
    ]


def ranked(pool, **request):
    return pool.results(pool.run_job(**request))


def without_confidence(proposal):
    return [{name: span[name] for name in ("start", "end", "label")} for span in proposal]


@pytest.fixture(scope="module")
def service(tmp_path_factory, models):
    with InProcess(tmp_path_factory.mktemp("spans"), embedders=f"{models.folder}/*") as running:
        yield running


@pytest.fixture(scope="module")
def embedder(models):
    return tiny.word_model(models.folder / "words")


@pytest.fixture
def posts(new_pool, embedder):
    def make(count=60, labelled=20, **settings):
        defaults = {"task": "tokens", "embedder": embedder, "classes": ["person", "location"]}
        pool = new_pool(**defaults | settings)
        pool.upload([{"id": f"p{n}", "text": post(n)} for n in range(count)])
        if labelled:
            pool.label({f"p{n}": truth(post(n)) for n in range(labelled)})
        return pool

    return make


def test_the_queue_proposes_spans_once_some_are_labelled(posts):
    pool = posts(labelled=0)
    assert not any(pick["proposal"] for pick in ranked(pool, batch_size=5))
    pool.label({f"p{n}": truth(post(n)) for n in range(20)})
    job = pool.run_job(batch_size=10)
    assert job["diagnostics"]["probabilities"] == "head"
    items = pool.next(limit=10)["data"]
    assert [without_confidence(one["proposal"]) for one in items] == [
        truth(one["data"]["text"]) for one in items
    ]
    assert {one["predicted_by"] for one in items} == {"head"}


def test_texts_with_a_word_that_was_labelled_both_ways_come_first(posts):
    pool = posts()
    pool.upload([{"id": f"k{n}", "text": post(n, "k")} for n in range(24)])
    either = [
        [{"start": (at := post(n, "k").index("k")), "end": at + 1, "label": "person"}] for n in range(20)
    ]
    pool.label({f"k{n}": either[n] * (n % 2) for n in range(20)})
    assert {pick["id"] for pick in ranked(pool, batch_size=3, strategy="entropy")} < {
        "k20",
        "k21",
        "k22",
        "k23",
    }


def test_a_changed_text_is_read_again(posts):
    pool = posts(count=21)
    assert len(ranked(pool)[0]["proposal"]) == 2
    pool.upload([{"id": "p20", "text": "a b c z"}])
    assert without_confidence(ranked(pool)[0]["proposal"]) == truth("a b c z")


def test_each_round_reads_a_bounded_share_and_memory_is_bounded(posts, monkeypatch):
    pool = posts(count=200)
    train(pool)
    monkeypatch.setattr(spans, "ROUND_WORK", 1)

    def shortlist():
        return pool.run_job(batch_size=3)["diagnostics"]["sample"]["shortlist"]["used"]

    first, second = shortlist(), shortlist()
    assert 6 <= first < second < 20
    assert "sample" not in pool.run_job(strategy="random")["diagnostics"]
    monkeypatch.setattr(readings, "KEPT_BYTES", 20_000)
    assert len(ranked(pool, batch_size=3)) == 3
    assert sum(entry.nbytes for entry in readings._kept.values()) <= 20_000


def test_a_stored_model_predicts_and_its_export_agrees(posts, tmp_path):
    pool = posts()
    train(pool)
    (model,) = pool.get("/models")["data"]
    assert (model["labels"], model["measured_by"]) == (20, "cross_validation")
    assert model["accuracy"] > 0.9
    # The second needs many windows, and two sections.
    texts = ["😀 a q b", " ".join(map(post, range(3000))), "a b"]
    assert len(texts[1]) > words.SECTION_CHARACTERS
    found = predicted(pool, [{"id": str(n), "text": text} for n, text in enumerate(texts)])
    assert truth(texts[0])[0] in found[0]
    right = {tuple(span.values()) for span in truth(texts[1])} & {tuple(span.values()) for span in found[1]}
    assert len(right) > 0.9 * 6000
    assert max(end for _, end, _ in right) > len(texts[1]) - 40
    assert found[2] == []
    zipfile.ZipFile(io.BytesIO(pool.http.get(f"{pool.path}/models/export").content)).extractall(tmp_path)
    assert nextpick.load(tmp_path).predict([*texts, ""]) == [*found, []]
    refused(pool.post("/predict", {"items": [{"id": "v", "embedding": [1.0]}]}), 422, "invalid_item")
    refused(pool.post("/predict", {"items": [{"id": "x", "text": "a " * 500_001}]}), 422, "invalid_request")


def test_every_job_that_ranks_a_text_by_its_start_says_so(posts):
    pool = posts(count=22)
    pool.upload([{"id": "book", "text": "a " * words.SECTION_CHARACTERS}])
    for _ in range(2):
        assert any("Split them" in warning for warning in pool.run_job()["warnings"])


def test_the_report_is_in_span_f1_and_the_holdout_is_never_learned(posts):
    pool = posts(count=80, labelled=0, holdout_share=0.4)
    picks = ranked(pool, batch_size=70)
    held = {pick["id"] for pick in picks if pick["holdout"]}
    labels = {pick["id"]: truth(post(int(pick["id"][1:]))) for pick in picks}
    # Only the holdout calls a place a person, so a head that never saw it gets half of its spans wrong.
    pool.label(
        {key: [s | {"label": "person"} for s in own] if key in held else own for key, own in labels.items()}
    )
    report = pool.get("/report", wait=60)["result"]
    assert (report["metric"], report["labels"]) == ("span_f1", len(picks) - len(held))
    assert report["accuracy"]["value"] == pytest.approx(0.5, abs=0.03)
    assert report["accuracy"]["low"] < 0.5 < report["accuracy"]["high"]
    assert report["classes"][0]["recall"]["value"] == pytest.approx(0.5, abs=0.03)
    train(pool)
    model = pool.get("/models")["data"][0]
    assert model["measured_by"] == "holdout"
    assert model["accuracy"] == pytest.approx(0.5, abs=0.03)


def test_without_spans_there_is_no_model_and_no_figure(posts):
    pool = posts(labelled=0)
    pool.label({"p1": []})
    assert "one labelled span" in pool.finish(ok(pool.post("/models", {})))["error"]
    report = pool.get("/report", wait=60)["result"]
    assert (report["accuracy"], report["cross_validated"]) == (None, None)


def test_a_pool_whose_texts_are_not_embedded_has_no_report(posts):
    pool = posts(embedder=None)
    refused(pool.http.get(f"{pool.path}/report"), 409, "unsupported_task")


def test_a_named_entity_model_proposes_before_any_label_and_is_then_corrected(posts, models):
    pool = posts(labelled=0, pretrained_model=tiny.tagger(models.folder / "tagger"))
    for pick in ranked(pool, batch_size=5):
        assert pick["predicted_by"] == "pretrained"
        assert without_confidence(pick["proposal"]) == truth(post(int(pick["id"][1:])))
    pool.label({f"p{n}": [span | {"label": "person"} for span in truth(post(n))] for n in range(20)})
    train(pool)
    assert [span["label"] for span in predicted(pool, [{"id": "x", "text": "a q b z"}])[0]] == ["person"] * 2


def test_an_entity_of_a_kind_that_the_pool_lacks_is_not_proposed(posts, models):
    pool = posts(labelled=0, classes=["Person"], pretrained_model=tiny.tagger(models.folder / "people"))
    assert {tuple(span["label"] for span in pick["proposal"]) for pick in ranked(pool)} == {("Person",)}


def test_a_pretrained_model_that_does_not_fit_is_named(posts, new_pool, models):
    job = posts(pretrained_model=models.narrow).run_job(batch_size=5)
    assert job["state"] == "succeeded"
    assert any("cannot be used as a named-entity model" in warning for warning in job["warnings"])
    refused(posts().patch(pretrained_model="some/model"), 403, "embedder_not_allowed")
    refused(new_pool().patch(pretrained_model=models.narrow), 422, "invalid_request")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Obama's @a_b", ["Obama", "'", "s", "@", "a", "_", "b"]),
        ("दिल्ली में", ["दिल्ली", "में"]),
        ("去北京 ok👍🏽", ["去", "北", "京", "ok", "👍🏽"]),
    ],
)
def test_words_end_where_a_name_can(text, expected):
    assert [text[start:end] for start, end in words.split_words(text)] == expected


def test_a_pool_of_spans_is_finished(posts):
    pool = posts(count=200, labelled=45, goal={"kind": "finish", "max_error": 0.2}, auto_select=True)
    while not (answer := pool.next("ann", 50, wait=60))["goal_reached"]:
        assert answer["reason"] != "failed", pool.get("/goal")
        if answer["data"]:
            pool.label({item["id"]: truth(item["data"]["text"]) for item in answer["data"]}, "ann")
    lines = pool.http.get(
        f"{pool.path}/export", params={"machine_labels": True, "format": "jsonl"}
    ).iter_lines()
    rows = [row for row in map(json.loads, lines) if row["metadata"]["source"] == "machine"]
    assert sum(row["label"] != truth(row["data"]["text"]) for row in rows) <= 40 < len(rows)


def test_a_card_and_the_report_give_one_figure_and_say_how_it_was_measured(posts):
    pool = posts(count=70, labelled=70)
    # Where every item has a label, a late holdout is as uniform as an early one.
    cases = ({}, "cross_validated", "cross_validation"), ({"holdout_share": 0.4}, "accuracy", "holdout")
    for settings, measure, method in cases:
        ok(pool.patch(**settings))
        report, [model] = pool.get("/report", wait=60)["result"], pool.get("/models")["data"]
        assert (report["model"], report[measure]["value"]) == (model["version"], model["accuracy"])
        assert model["measured_by"] == method
