import csv
import io
import json

import pytest

from nextpick.schemas.filters import matches
from nextpick_server.api.items import selection
from tests.insights.pools import filled, fresh, in_arm, label_round, label_truly, truth
from tests.support.api import blobs, ok, refused

DATA = {
    "card": {"text": "My CARD is lost"},
    "both": {"text": "lost my card, 100% sure"},
    "german": {"text": "ÜBERWEISUNG fehlt"},
    "russian": {"text": "Карта [потеряна]?"},
    "chinese": {"text": "我的卡丢了"},
    "quoted": {"text": 'a "b" c:\\path_x'},
    "row": {"city": "Lostock", "age": 417},
    "image": {"image": "https://example.org/lost.png"},
}
METADATA = {
    "a": {"lang": "en", "year": 2020, "tags": ["x", "y"]},
    "b": {"lang": "de", "year": 2020.0, "inner": {"lang": "en"}},
    "c": {"lang": "en_%", "year": 20201, "seen": True},
    "d": {"seen": 1},
}


def ids(pool, **query):
    return [item["id"] for item in pool.get("/items", **query)["data"]]


def paged(pool, **query):
    page = pool.get("/items", **query)
    rest = page["next_cursor"] and paged(pool, **query | {"cursor": page["next_cursor"]})
    return [item["id"] for item in page["data"]] + (rest or [])


def test_words_are_found_in_any_case_and_script_and_only_in_values(new_pool):
    pool = new_pool(embedder=None)
    pool.upload([{"id": item, "data": data, "embedding": [1, 2]} for item, data in DATA.items()])
    for words, found in {
        "card LOST": ["card", "both"],
        '"is lost"': ["card"],
        "lost": ["card", "both", "row"],
        "%": ["both"],
        "_": ["quoted"],
        ":\\path": ["quoted"],
        "überweisung": ["german"],
        "КАРТА [Потеряна]?": ["russian"],
        "卡": ["chinese"],
        "417": ["row"],
        "text": [],
        "age": [],
        " ": list(DATA),
    }.items():
        assert ids(pool, q=words) == found, words
    pool.upload([{"id": "card", "data": {"text": "found again"}}])
    assert ids(pool, q="card") == ["both"]


def test_metadata_is_filtered_as_for_a_job(new_pool):
    pool = new_pool()
    pool.upload(
        [
            item | {"id": name, "metadata": METADATA.get(name)}
            for name, item in zip("abcde", blobs(5), strict=True)
        ]
    )
    for conditions, found in (
        ({"lang": "en"}, "a"),
        ({"lang": ["de", "en_%"]}, "bc"),
        ({"year": 2020.0}, "ab"),
        ({"year": {"gt": 2020}}, "c"),
        ({"tags": "y", "year": 2020}, "a"),
        ({"seen": True}, "c"),
        ({"lang": None}, "de"),
        ({"lang": {"not_in": ["en"]}}, "bcde"),
        ({"lang": []}, ""),
    ):
        assert ids(pool, filter=json.dumps(conditions)) == list(found), conditions
    for bad in ("lang=en", '{"year": {"above": 1}}'):
        response = pool.http.get(f"{pool.path}/items", params={"filter": bad})
        assert refused(response, 422, "invalid_request")["field"] == "filter"


def test_a_range_finds_a_number_wherever_it_stands_in_the_metadata(new_pool):
    metadata = [
        *({"n": value} for value in (5, -5, 5.25, 1e-7, 1e22, 10**30, "5", [5], True, {"n": 5})),
        {"inner": {"n": 99}, "n": 5},
        {"inner": [{"n": 5}], "n": 99},
        {"N": 99, 'a"n': 99, "note": '"n":1x', "n": 5},
        {"note": "", ":7x": 1, ",": 5},
        {"é": 5},
    ]
    pool = new_pool(embedder=None)
    pool.upload([{"id": at, "metadata": one} for at, one in enumerate(metadata)])
    for field in ("n", ",", "é"):
        for bounds in ({"gte": 5, "lte": 5}, {"lt": 1e-6}, {"gt": 5.2}, {"gte": 1e22}):
            expected = [str(at) for at, one in enumerate(metadata) if matches(one.get(field), bounds)]
            assert ids(pool, filter=json.dumps({field: bounds})) == expected, (field, bounds)


def test_states_labels_and_annotators(new_pool):
    pool = filled(new_pool, 8)
    pool.label({"i0": "a", "i1": "b", "i2": "a"}, "A")
    pool.label({"i2": "c", "i3": "a"}, "B")
    pool.label({"i1": None}, "A")
    skip = {"pool": pool.name, "annotator": "B", "ids": ["i4"]}
    ok(pool.http.post("/queries/skip", json=skip | {"note": "Is this <b>Dutch</b>?"}))
    ok(pool.http.post("/queries/skip", json=skip))
    ok(pool.post("/erasures", {"ids": ["i7"]}))
    assert ids(pool, state="labelled") == ids(pool, label="a") == ["i0", "i2", "i3"]
    assert ids(pool, state="unlabelled") == ["i1", "i4", "i5", "i6"]
    assert ids(pool, state="disputed") == ids(pool, state="disputed", annotator="B") == ["i2"]
    assert ids(pool, annotator="A") == ["i0", "i2"]
    assert ids(pool, state="machine") == ids(pool, state="skipped", annotator="A") == []
    (skipped,) = pool.get("/items", state="skipped", annotator="B")["data"]
    assert [(one["annotator"], one["note"]) for one in skipped["skips"]] == [("B", "Is this <b>Dutch</b>?")]
    states = [item["state"] for item in pool.get("/items", limit=5)["data"]]
    assert states == ["labelled", "unlabelled", "disputed", "labelled", "skipped"]


def test_a_class_is_found_within_a_label_of_several(new_pool):
    pool = new_pool(task="multilabel", classes=["a", "ab", "b"])
    pool.upload(blobs(3))
    pool.label({"i0": ["a", "b"], "i1": ["ab"], "i2": []})
    assert (ids(pool, label="a"), ids(pool, label="ab")) == (["i0"], ["i1"])


@pytest.mark.parametrize("service", ["embedded"], indirect=True)
def test_pages_miss_nothing_at_the_edges_of_windows(new_pool, monkeypatch):
    monkeypatch.setattr(selection, "_FIRST_WINDOW", 2)
    monkeypatch.setattr(selection, "_JUDGED_AT_ONCE", 3)
    pool = filled(new_pool, 120)
    label_truly(pool, [f"i{n}" for n in range(100)])
    assert paged(pool, label="b", q="1", limit=4) == [f"i{n}" for n in range(1, 100, 3) if "1" in str(n)]
    assert paged(pool, limit=50) == [f"i{n}" for n in range(120)]


def test_predictions_filter_and_stay_hidden_where_the_holdout_waits(new_pool):
    pool = filled(new_pool, 150, holdout_share=0.4, batch_size=60)
    held_out = in_arm(label_round(pool, 60), "holdout")
    pool.label({held_out[0]: (wrong := "a" if truth(held_out[0]) != "a" else "b")})
    waiting = in_arm(pool.results(pool.run_job(strategy="random", batch_size=20)), "holdout")
    suggested = [{"id": item, "label": "a"} for item in (waiting[0], held_out[0])]
    ok(pool.post("/suggestions", {"source": "rules", "suggestions": suggested}))
    items = pool.get("/items", predictions=True, wait=60, state="unlabelled")["data"]
    assert {item["id"] for item in items if item["blind"]} == set(waiting)
    for item in items:
        assert item["prediction"] == (None if item["blind"] else truth(item["id"]))
    seen = {item["id"]: item["confidence"] for item in items if not item["blind"]}
    middle = sorted(seen.values())[len(seen) // 2]
    assert ids(pool, min_confidence=0) == list(seen)
    assert ids(pool, max_confidence=middle) == [item for item in seen if seen[item] <= middle]
    assert ids(pool, prediction="b", state="unlabelled") == [item for item in seen if truth(item) == "b"]
    assert ids(pool, label=wrong, prediction=truth(held_out[0])) == [held_out[0]]
    assert pool.get("/items/detail", item=waiting[0])["suggestions"] == []
    assert len(pool.get("/items/detail", item=held_out[0])["suggestions"]) == 1


def test_the_finds_of_a_search_keep_their_order_and_download_alone(new_pool):
    pool, other = filled(new_pool, 30), filled(new_pool, 3)
    pool.label({"i1": "b", "i2": "c"})
    job = pool.finish(ok(pool.post("/similar", {"ids": ["i0"], "limit": 7})))
    finds = [result["id"] for result in pool.results(job)]
    assert paged(pool, job=job["id"], limit=3) == finds

    def exported(**query):
        return [
            row["id"]
            for row in csv.DictReader(io.StringIO(pool.http.get(f"{pool.path}/export", params=query).text))
        ]

    assert sorted(exported(job=job["id"])) == sorted(finds)
    assert exported(id=["i5", "i1"]) == ["i1", "i5"]
    assert (exported(), exported(q="nowhere")) == (["i1", "i2"], [])
    refused(other.http.get(f"{other.path}/items", params={"job": job["id"]}), 404, "job_not_found")


def test_a_region_of_the_map(new_pool):
    pool = filled(new_pool, 30)
    refused(pool.http.get(f"{pool.path}/items", params={"region": "0,0,1,1"}), 409, "no_results")
    inside = {point["id"] for point in fresh(pool, "/map")["points"] if point["x"] <= 0.5}
    assert 0 < len(inside) < 30
    assert set(ids(pool, region="0.5,1,0,0")) == inside
