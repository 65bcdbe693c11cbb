"""An item is never swapped for another under its label unasked."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from nextpick_server.api.snapshots.likeness import is_another_item
from nextpick_server.api.snapshots.replacements import Replacements
from tests.support.api import ApiPool, ok, refused

FIRST = ["I was charged twice this month", "My parcel has not arrived", "The site is down"]
SECOND = ["A lovely film with a weak ending", "Nobody should watch it", "Great acting all round"]


def texts(some, **more):
    return [{"id": str(n), "text": text, "score": -n} | more for n, text in enumerate(some, 1)]


def send(pool, items, **query):
    return pool.post("/snapshots", {"items": items}, params=query)


def stored(pool):
    return [item["data"]["text"] for item in pool.get("/items")["data"]]


def picture(seed, side=128, format="PNG"):
    pixels = np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((side, side)).save(file := io.BytesIO(), format)
    return f"data:image/{format.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"


@pytest.fixture
def pool(new_pool):
    pool = new_pool(embedder=None, strategy="score")
    pool.upload(texts(FIRST))
    pool.label({"1": "a", "2": "b"}, "A")
    return pool


def test_a_second_file_is_refused_whole_and_its_items_are_named(pool):
    for query in ({}, {"dry_run": True}):
        problem = refused(send(pool, texts(SECOND), **query), 409, "item_changed")
        assert (problem["item"], problem["items"], problem["count"]) == ("1", ["1", "2"], 2)
    problem = refused(send(pool, texts(SECOND), check_unlabelled=True), 409, "item_changed")
    assert (problem["count"], problem["labelled"], stored(pool)) == (3, 2, FIRST)
    ok(send(pool, texts([FIRST[0].upper(), "My parcle has still not arrived!", SECOND[2]])))
    ok(send(pool, texts(SECOND), changed="keep_labels"))
    assert (stored(pool), pool.labels()) == (SECOND, {"1": "a", "2": "b"})


def test_relabel_ends_what_was_said_of_the_old_item(pool):
    pool.act("skip", "A", "3")
    ok(pool.post("/suggestions", {"source": "rules", "suggestions": [{"id": "3", "label": "a"}]}))
    items = texts(SECOND)
    items[1]["label"] = "c"
    assert ok(send(pool, items, changed="relabel"))["relabelled"] == 2
    assert pool.labels() == {"2": "c"}
    assert [event["label"] for event in pool.get("/labels/history", id="1")["data"]] == ["a", None]
    pool.run_job()
    assert [(item["id"], item["suggestion"]) for item in pool.next("A", 3)["data"]] == [
        ("1", None),
        ("3", None),
    ]


def test_a_held_item_is_not_swapped_and_refused_parts_can_be_committed_again(pool):
    pool.run_job()
    assert pool.take("B") == ["3"]
    upload = f"/uploads/{ok(pool.post('/uploads'))['id']}"
    ok(pool.http.put(f"{pool.path}{upload}/parts/1", json={"items": texts(SECOND)[2:]}))
    assert refused(pool.post(f"{upload}/commit", {"parts": 1}), 409, "item_changed")["items"] == ["3"]
    ok(pool.post(f"{upload}/commit", {"parts": 1}, params={"changed": "relabel"}))
    assert pool.act("renew", "B", "3")["lost"] == ["3"]


def test_a_label_that_comes_during_the_upload_counts(embedded, monkeypatch):
    with embedded.client() as http:
        pool = ApiPool(http, embedder=None)
        pool.upload(texts(FIRST))
        finish = Replacements.finish
        monkeypatch.setattr(Replacements, "finish", lambda *given: finish(*given) or pool.label({"2": "a"}))
        assert refused(send(pool, texts(SECOND)), 409, "item_changed")["items"] == ["2"]


@pytest.mark.parametrize("width", [5, 250])
def test_a_row_may_be_corrected_but_not_swapped(new_pool, width):
    pool, cells = new_pool(), np.random.default_rng(0).normal(size=(6, width))

    def upload(rows, **query):
        lines = [",".join(f"c{n}" for n in range(width)), *(",".join(map(str, row)) for row in rows)]
        query |= {"number_rows": True}
        return pool.post(
            "/snapshots", content="\n".join(lines), headers={"Content-Type": "text/csv"}, params=query
        )

    ok(upload(cells))
    pool.label({"0": "a", "4": "b"})
    cells[:, :2] += 1
    ok(upload(cells))
    assert refused(upload(cells[[1, 0, 2, 3, 4, 5]]), 409, "item_changed")["items"] == ["0"]
    ok(upload(cells[[1, 0, 2, 3, 4, 5]], changed="relabel"))
    assert pool.labels() == {"4": "b"}


def test_an_edit_must_not_move_a_span(new_pool):
    pool = new_pool(task="tokens", embedder=None)
    pool.upload(texts(["Ada went to Oslo"], label=[{"start": 12, "end": 16, "label": "place"}]))
    ok(send(pool, texts(["Ada went to Oslo today"])))
    refused(send(pool, texts(["Then Ada went to Oslo today"])), 409, "item_changed")


@pytest.mark.parametrize(
    ("field", "old", "update", "other"),
    [
        ("text", "helo", "Hello", "thanks"),
        ("text", "我的包裹还没有到", "我的包裹还没到", "网站打不开了"),
        ("text", FIRST[0], f"{FIRST[0]}. {FIRST[1]}. {FIRST[2]}.", f"{SECOND[0]}. {SECOND[1]}."),
        ("image", "https://a.test/1.jpg?q=1", "https://a.test/1.jpg?q=2", "https://a.test/2.jpg?q=1"),
        (
            "image",
            "https://a.test/i?id=1&sig=a",
            "https://a.test/i?id=1&sig=b",
            "https://a.test/i?id=2&sig=a",
        ),
        ("image", picture(0), picture(0, 96, "JPEG"), picture(1)),
    ],
    ids=["typo", "no spaces", "longer", "file", "query", "inline"],
)
def test_updates_are_told_from_other_items(field, old, update, other):
    assert not is_another_item({field: old}, {field: update}, None)
    assert is_another_item({field: old}, {field: other}, None)
