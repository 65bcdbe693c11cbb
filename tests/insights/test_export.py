import csv
import io
import json

import pyarrow.parquet as pq
import pytest

from tests.insights.pools import filled, in_arm, label_round, truth
from tests.support.api import ok, refused

FORMATS = ["csv", "jsonl", "parquet"]
AWKWARD = ["=1+1", "+1", "-x", "@a", "'=b", "'plain", "007", "NA", "-1", 'a,"b"\nc', "ünï"]
BOX = {"x": 0.1, "y": 0.2, "width": 0.3, "height": 0.4, "label": "=a"}


def download(pool, format, **query):
    answer = pool.http.get(f"{pool.path}/export", params={"format": format, **query})
    assert answer.is_success, answer.text
    return answer


def rows(pool, format, **query):
    """By id, with every value as the text of a cell."""
    answer = download(pool, format, **query)
    if format == "csv":
        found = list(csv.DictReader(io.StringIO(answer.text, newline="")))
    elif format == "jsonl":
        found = [record | record["metadata"] for record in map(json.loads, answer.iter_lines())]
    else:
        found = pq.read_table(io.BytesIO(answer.content)).to_pylist()
    assert len({row["id"] for row in found}) == len(found)
    return {row["id"]: {k: "" if v is None else str(v) for k, v in row.items()} for row in found}


def copy_of(pool, new_pool, format, **settings):
    answer, copy = download(pool, format), new_pool(**settings)
    ok(
        copy.post(
            "/snapshots", content=answer.content, headers={"Content-Type": answer.headers["content-type"]}
        )
    )
    return copy


def test_an_export_says_who_labelled_and_why_and_predicts_the_rest(new_pool):
    size = 1050
    pool = filled(new_pool, size, holdout_share=0.2, batch_size=40)
    results = label_round(pool, 30)
    holdout, waiting = in_arm(results, "holdout"), in_arm(pool.next(limit=10)["data"], "holdout")
    active = next(result["id"] for result in results if result["id"] not in holdout)
    pool.label({active: truth(active)}, "p")
    for format in FORMATS:
        found = rows(pool, format, predictions=True)
        assert len(found) == size
        how = [found[active][name] for name in ("label", "annotator", "round", "picked_by", "strategy")]
        assert how == [truth(active), "p", "1", "active", "random"]
        assert {item for item, row in found.items() if row["picked_by"] == "holdout"} == {*holdout, *waiting}
        rest = {item: row for item, row in found.items() if row["prediction"]}
        assert len(rest) == size - 30
        assert all(
            r["prediction"] == truth(item) and 0.5 < float(r["confidence"]) <= 1 for item, r in rest.items()
        )
        assert rows(pool, format, holdout=False).keys() == {r["id"] for r in results} - set(holdout)
    ok(pool.post("/classes", {"rename": {"a": "b", "b": "a"}}))
    ok(pool.post("/erasures", {"ids": [active]}))
    found = rows(pool, "csv", predictions=True)
    assert active not in found
    assert {row["prediction"] for item, row in found.items() if truth(item) == "a"} == {"b", ""}


@pytest.mark.parametrize("format", FORMATS)
def test_awkward_text_stays_text_and_comes_back_the_same(new_pool, format):
    pool = new_pool()
    data = {text: {"text": f" {text}", "note": text} for text in AWKWARD}
    pool.upload([{"id": text, "data": data[text], "metadata": {"source": text}} for text in AWKWARD])
    pool.label({text: text for text in AWKWARD}, "=name")
    if format == "csv":
        cells = [cell.strip() for row in rows(pool, format).values() for cell in row.values()]
        assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} == {"-1"}
    copy = copy_of(copy_of(pool, new_pool, format), new_pool, format)
    found = {i["id"]: (i["label"], i["data"], i["metadata"]["source"]) for i in copy.get("/items")["data"]}
    assert found == {text: (text, data[text], text) for text in AWKWARD}
    assert copy.get()["embedding_space"] is None


@pytest.mark.parametrize(
    ("task", "label"), [("multilabel", ["=a", "b"]), ("regression", -1.5e-9), ("detection", [BOX])]
)
def test_the_labels_of_other_tasks_come_back_the_same(new_pool, task, label):
    pool = new_pool(task=task)
    pool.upload([{"id": "x"}])
    assert all(rows(pool, format) == {} for format in FORMATS)
    pool.label({"x": label})
    for format in FORMATS:
        assert copy_of(pool, new_pool, format, task=task).labels() == {"x": label}
    refused(pool.http.get(f"{pool.path}/export?predictions=true"), 409, "unsupported_task")
