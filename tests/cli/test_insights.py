import csv
import io
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from nextpick.client import errors
from tests.support.api import blobs


@pytest.fixture
def labelled(client, pool):
    """60 of 90 items have the label of their blob, except that i0 has a wrong one."""
    client.put_pool(pool, classes=range(3), auto_select=False)
    client.upload(pool, blobs(90, seed=1))
    client.add_labels(pool, {f"i{n}": n % 3 for n in range(60)} | {"i0": 1}, "ann")
    return pool


def test_a_mislabel_is_shown_and_settled(nextpick, client, labelled):
    assert [row[:4] for row in nextpick("review", "-p", labelled).rows()] == [
        ["i0", "likely_mislabel", "1", "0"]
    ]
    assert nextpick("annotators", "-p", labelled).rows()[0][:2] == ["ann", "60"]
    nextpick("settle", "i0", "0", "-p", labelled, "--reviewer", "lead")
    assert not nextpick("review", "-p", labelled).rows()
    assert next(client.labels(labelled)).label == "0"


def test_similar_items_come_from_the_same_blob(nextpick, client, labelled):
    found = [
        pick["id"]
        for pick in nextpick("similar", "i1", "-p", labelled, "-k", 4, "--offer", "--json").objects()
    ]
    assert [int(item[1:]) % 3 for item in found] == [1] * 4
    assert [item.id for item in client.next(labelled, limit=4).data] == found


def test_export(nextpick, client, labelled):
    rows = list(csv.DictReader(io.StringIO(nextpick("export", "-p", labelled).out.lstrip("\ufeff"))))
    assert (len(rows), rows[2]["label"], rows[2]["annotator"]) == (60, "2", "ann")
    nextpick("export", "-p", labelled, "-o", "all.parquet", "--predictions")
    assert pq.read_table("all.parquet")["prediction"].to_pylist()[60:] == ["0", "1", "2"] * 10
    nextpick("export", "-p", labelled, "-o", "labels.xls", fails="does not tell the format")
    Path("kept.csv").write_text("earlier")
    with pytest.raises(errors.NotFound):
        client.export("absent", "kept.csv")
    assert Path("kept.csv").read_text() == "earlier"


def test_a_report_without_a_holdout_claims_no_accuracy(nextpick, labelled):
    assert nextpick("report", "-p", labelled).out.startswith(
        "60 labels. The accuracy needs a labelled holdout"
    )


def test_a_report_that_cannot_be_made_says_why(nextpick, client, pool):
    client.put_pool(pool)
    nextpick("report", "-p", pool, fails="needs embeddings")
